from decimal import Decimal

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from refunds.domain.errors import InvalidInput
from refunds.domain.money import EXPONENTS, MAX_MINOR_UNITS, Money
from refunds.spreadsheets.amounts import decimal_mark_of, read_amount, read_signed_amount
from refunds.spreadsheets.records import Number

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@pytest.mark.parametrize(
    ("text", "currency", "minor"),
    [
        ("1,250.00", "USD", 125000),
        ("1.250,00", "EUR", 125000),
        ("12,50", "EUR", 1250),
        ("12,5", "EUR", 1250),
        ("$12.50", "usd", 1250),
        ("US$ 12.50", "USD", 1250),
        ("$12.50 USD", "USD", 1250),
        ("$12.50", "CAD", 1250),
        ("1 250,00", "EUR", 125000),
        ("1\u202f250,00\u00a0€", "EUR", 125000),
        ("CHF 1\u2019250.05", "CHF", 125005),
        ("12,50 kr.", "DKK", 1250),
        ("1,25,000.00", "INR", 12500000),
        ("1,250,000", "USD", 125000000),
        (" .50 ", "USD", 50),
        ("0,250", "EUR", 25),
        ("12.5000", "USD", 1250),
        ("¥1,250", "JPY", 1250),
        ("1250.00", "JPY", 1250),
        ("1.250", "KWD", 1250),
    ],
)
def test_an_amount_is_read_in_full(text, currency, minor):
    assert read_amount(text, currency) == Money(minor, currency.upper())


@pytest.mark.parametrize(
    ("text", "currency", "cause"),
    [
        ("1,250", "USD", "could be 1250 or 1.25"),
        ("1.250", "EUR", "ambiguous"),
        ("1,250", "KWD", "ambiguous"),
        ("500.000", "JPY", "ambiguous"),
        ("Rs.50", "INR", "ambiguous"),
        ("€12.50", "USD", "does not stand for USD"),
        ("CA$12.50", "USD", "does not stand for USD"),
        ("12.50 EUR", "USD", "does not stand for USD"),
        ("12k", "USD", "does not stand for USD"),
        ("50%", "USD", "does not stand for USD"),
        ("12.5051", "USD", "more decimals"),
        ("12.5", "JPY", "more decimals"),
        ("12 50", "USD", "wrong places"),
        ("1,25.00", "USD", "wrong places"),
        ("1.25E+3", "USD", "scientific"),
        ("10-20", "USD", "not a number"),
        ("12²", "USD", "does not stand"),
        ("NaN", "USD", "not a number"),
        ("-5", "USD", "negative"),
        ("(5.00)", "USD", "negative"),
        ("0,00", "USD", "zero"),
        ("", "USD", "empty"),
        ("9" * 16, "USD", "15 digits"),
        ("5", "DOLLARS", "ISO 4217"),
    ],
)
def test_a_doubtful_amount_is_refused_with_the_cause(text, currency, cause):
    with pytest.raises(InvalidInput, match=cause):
        read_amount(text, currency)


@pytest.mark.parametrize("text", ["-12.50", "12,50-", "($12.50)", "-$12.50", "\u221212.5"])
def test_every_spelling_of_a_negative_amount(text):
    assert read_signed_amount(text, "USD").minor == -1250


def test_a_workbooks_number_has_a_decimal_point_and_is_never_rounded():
    with pytest.raises(InvalidInput, match="more decimals"):
        read_amount(Number("1.234"), "USD")


def test_other_amounts_of_a_file_settle_its_decimal_mark():
    assert decimal_mark_of(["1.250", "", "7", "12,50"]) == ","
    assert decimal_mark_of(["12.50", "12,50"]) == decimal_mark_of(["1,250"]) == ""
    assert read_signed_amount("1.250", "EUR", decimal_mark=",").minor == 125000


@seeded
@given(st.integers(1, MAX_MINOR_UNITS), st.sampled_from(sorted(EXPONENTS)))
def test_the_desk_reads_what_it_writes(minor, currency):
    money = Money(minor, currency)
    assert read_amount(money.decimal, currency) == read_amount(str(money), currency) == money


@seeded
@given(
    st.integers(1, 10**9) | st.integers(1, 10**4).map(lambda whole: whole * 100),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "sv_SE", "pt_BR"]),
)
def test_no_locales_spelling_becomes_another_number(minor, locale):
    text = format_decimal(Decimal(minor) / 100, locale=locale)
    try:
        assert read_amount(text, "EUR").minor == minor
    except InvalidInput as refusal:
        assert "ambiguous" in refusal.message
        assert minor % 100 == 0


@seeded
@given(st.text("0123456789.,' -+()$eE", max_size=12))
def test_whatever_is_read_keeps_every_digit(text):
    try:
        money = read_signed_amount(text, "USD")
    except InvalidInput:
        return
    assert str(abs(money.minor)).strip("0") == "".join(filter(str.isdigit, text)).strip("0")
