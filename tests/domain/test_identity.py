import pytest

from refunds.domain.identity import derive_key, stem_of


# From sha256sum. If one changes, a restored database would send its refunds again under new keys.
@pytest.mark.parametrize(
    ("payment", "reference", "generation", "key"),
    [
        ("pi_123", "order-1042-return-1", 1, "1e9c9c8784a48ed2b36ebc086be8e3d1-1"),
        ("pi_123", " ORDER-1042-Return-1 ", 2, "1e9c9c8784a48ed2b36ebc086be8e3d1-2"),
        ("pay-7", "Straße-e\N{COMBINING ACUTE ACCENT}", 1, "c9f51c7c212c67e0bf5351c3eab85b04-1"),
    ],
)
def test_keys_are_pinned(payment, reference, generation, key):
    assert derive_key(payment_id=payment, reference=reference, generation=generation) == key


def test_only_a_desks_marker_has_a_stem():
    assert stem_of("a" * 32 + "-12") == "a" * 32
    assert [stem_of(marker) for marker in ("", "order-1", "a" * 32, "a" * 32 + "-0")] == [None] * 4
