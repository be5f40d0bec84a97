"""A page of several lists has one limit on its rows, so that it stays short however much waits."""

from collections.abc import Mapping


def share_out(rows: int, sizes: Mapping[str, int]) -> dict[str, int]:
    """Each list gets equally many, and what a short one leaves goes to the others."""
    shares = {}
    for place, name in enumerate(sorted(sizes, key=sizes.__getitem__)):
        shares[name] = min(sizes[name], max(1, rows // (len(sizes) - place)))
        rows -= shares[name]
    return shares
