import pytest

from refunds.domain.errors import InvalidInput
from refunds.domain.intent import make_intent
from refunds.domain.money import Money

GOOD = {"reference": "r", "account": "a", "payment": "p", "money": Money(1, "USD"), "reason": "x"}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("reference", "  "),
        ("reference", "x" * 201),
        ("reference", "order\N{ZERO WIDTH SPACE}-1"),
        ("reference", "order\n1"),
        ("reference", "\N{ARABIC LIGATURE SALLALLAHOU ALAYHE WASALLAM}" * 200),
        ("payment", "pi_\x00"),
        ("reason", ""),
        ("reason", "lone \ud800"),
        ("customer", "x" * 201),
        ("metadata", {"a": "\x00"}),
        ("metadata", {"a": [[[[["deep"]]]]]}),
        ("metadata", {"a": 2**70}),
        ("metadata", {"a": float("inf")}),
        ("metadata", {str(n): "x" * 500 for n in range(50)}),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(InvalidInput) as refusal:
        make_intent(**{**GOOD, field: value})
    assert refusal.value.field == field
