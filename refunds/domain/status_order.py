"""Whether what a provider shows now is newer than what the desk knows."""

from refunds.domain.evidence import ObservedRefund, Status

_ORDER: list[str] = [Status.PENDING, Status.SUCCEEDED, Status.FAILED]


def is_newer(*, known: str, reopened: bool, seen: ObservedRefund, fresh_lookup: bool) -> bool:
    """A status moves forward only, but for the one way back that a provider documents.

    `fresh_lookup`: this is a lookup that began after the known status was learned.
    """
    if known == Status.SUCCEEDED and seen.status == Status.PENDING:
        return seen.reopened and fresh_lookup
    if reopened and seen.status == Status.SUCCEEDED:
        return fresh_lookup  # Anything else may tell of the success that was taken back.
    return _ORDER.index(seen.status) > _ORDER.index(known)
