import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refunds.domain.errors import InvalidInput
from refunds.domain.money import EXPONENTS, MAX_MINOR_UNITS, Money


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.integers(1, MAX_MINOR_UNITS), st.sampled_from(sorted(EXPONENTS)))
def test_every_amount_survives_being_written_and_read(minor, currency):
    money = Money(minor, currency)

    assert Money.parse(money.decimal, currency) == money
    assert int("".join(filter(str.isdigit, str(money)))) == minor


@pytest.mark.parametrize(
    ("amount", "currency", "minor"),
    [("100", "usd", 10000), ("0.1", "USD", 10), ("500", "JPY", 500), ("1.234", "KWD", 1234)],
)
def test_an_amount_is_read_in_the_currencys_own_units(amount, currency, minor):
    assert Money.parse(amount, currency) == Money(minor, currency.upper())


@pytest.mark.parametrize(
    "amount", ["", "0", "0.00", "-1", "1.001", "1e3", "1,00", "NaN", "١٢", "1" * 16, "1 0", ".5"]
)
def test_anything_else_is_refused_and_never_rounded(amount):
    with pytest.raises(InvalidInput) as refusal:
        Money.parse(amount, "USD")
    assert refusal.value.field == "amount"


@pytest.mark.parametrize("currency", ["", "US", "XXX", "XAU", "dollars"])
def test_an_unknown_currency_is_named(currency):
    with pytest.raises(InvalidInput) as refusal:
        Money.parse("1", currency)
    assert refusal.value.field == "currency"
