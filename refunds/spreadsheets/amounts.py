"""Amounts as people type them. Each is read in full or refused, and never becomes another."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache

from babel import Locale, UnknownLocaleError
from babel.numbers import get_currency_symbol

from refunds.domain.errors import InvalidInput
from refunds.domain.money import EXPONENTS, MAX_MINOR_UNITS, Money, parse_currency
from refunds.spreadsheets.records import Number

MAX_LENGTH = 60

_SPACING = str.maketrans("\u00a0\u202f\u2009\u2019\u2212\u2013", "   '--")
_PARTS = re.compile(r"([^0-9]*?)([.,]?[0-9](?:[0-9.,' ]*[0-9])?)([^0-9]*)")
_NOT_A_DIGIT = re.compile(r"\D")
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
_SPELLINGS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<group>[{group}' ])[0-9]{{3}}"
        rf"(?:(?P=group)[0-9]{{3}})*{indian})(?:[{mark}](?P<fraction>[0-9]+))?"
    )
    for mark, group, indian in ((".", ",", r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", ""))
}


class AmbiguousAmount(InvalidInput):
    """It has one reading with a decimal point and another with a decimal comma."""


def read_amount(text: str, currency: str) -> Money:
    """A positive amount in major units, such as 1,250.00, 1.250,00, 12,50 or $12.50."""
    money = read_signed_amount(text, currency)
    if money.minor <= 0:
        raise _refusal(text, "is negative" if money.minor else "is zero")
    return money


@lru_cache(maxsize=2**16, typed=True)  # Amounts repeat, within a row and between rows.
def read_signed_amount(text: str, currency: str, *, decimal_mark: str = "") -> Money:
    """Also zero, -12.50, 12.50- and (12.50). `decimal_mark` settles an ambiguous amount."""
    code = parse_currency(currency)
    sign, symbol, digits = _split(text)
    if symbol and _fold(symbol) not in _symbols(code):
        raise _refusal(text, f"has {symbol!r} in it, which does not stand for {code}")
    exponent = EXPONENTS[code]
    readings = _readings(digits)
    if not readings:
        raise _refusal(text, "has its separators in the wrong places")
    mark = next(iter(readings))
    if len(set(readings.values())) > 1:
        # 1.250 dinars and 1,250 yen are how the desk itself writes those currencies.
        is_ours = (exponent >= 3 and "." in digits) or (exponent == 0 and "," in digits)
        mark = "." if isinstance(text, Number) else decimal_mark or ("." if is_ours else "")
        if not mark:
            raise _ambiguity(text, digits)
    whole, fraction = readings[mark]
    if len(fraction) > exponent:
        raise _refusal(text, f"has more decimals than {code}, which has {exponent}")
    minor = int(whole + fraction.ljust(exponent, "0"))
    if minor > MAX_MINOR_UNITS:
        raise _refusal(text, "has more than 15 digits")
    return Money(sign * minor, code)


def decimal_mark_of(texts: Iterable[str]) -> str:
    """The mark that a file's unambiguous amounts agree on. Empty if none shows, or both do."""
    marks: set[str] = set()
    for text in texts:
        with suppress(InvalidInput):
            readings = _readings(_split(text)[2])
            if len(readings) == 1 and not isinstance(text, Number):
                marks.update(readings)
    return marks.pop() if len(marks) == 1 else ""


def _split(text: str) -> tuple[int, str, str]:
    if not text.strip():
        raise InvalidInput("invalid_amount", "The amount is empty.", field="amount")
    parts = _PARTS.fullmatch(text.translate(_SPACING)) if len(text) <= MAX_LENGTH else None
    if parts is None:
        if re.search(r"[0-9][Ee][+-]?[0-9]", text[:MAX_LENGTH]):
            raise _refusal(text, "is in scientific notation, which may have dropped digits")
        raise _refusal(text, "is not a number, such as 12.50")
    before, digits, after = parts.groups()
    if digits[0] in ".," and before[-1:].isalpha():  # A point may end a symbol: Rs.50.
        if digits[1:].isdigit():
            raise _refusal(text, "is ambiguous. Leave out the letters before it")
        before, digits = before + digits[0], digits[1:]
    return *_sign_and_symbol(text, before, after), digits


def _sign_and_symbol(text: str, before: str, after: str) -> tuple[int, str]:
    around = before + after
    if around in ("", "-"):
        return _SIGNS[around], ""
    sign = "".join(character for character in around if character in "+-()")
    if (
        "#" in around
        or sign not in _SIGNS
        or (sign == "()" and not ("(" in before and ")" in after))
    ):
        raise _refusal(text, "is not a number, such as 12.50")
    symbols = [re.sub(r"[-+()\s]", "", side) for side in (before, after)]
    return _SIGNS[sign], " ".join(symbols).strip()


def _readings(digits: str) -> dict[str, tuple[str, str]]:
    """Whole part and significant decimals, for each decimal mark under which the digits read."""
    return {
        mark: (_NOT_A_DIGIT.sub("", match["whole"]) or "0", (match["fraction"] or "").rstrip("0"))
        for mark, spelling in _SPELLINGS.items()
        if (match := spelling.fullmatch(digits))
    }


@cache
def _symbols(code: str) -> frozenset[str]:
    """The code, and the symbol as it is written in English, internationally and at home."""
    symbols = {get_currency_symbol(code, locale) for locale in ("en_US", "root")}
    with suppress(UnknownLocaleError, ValueError):
        symbols.add(get_currency_symbol(code, Locale.parse(f"und_{code[:2]}")))
    spellings = [code]
    for symbol in ("".join(symbol.split()) for symbol in symbols):
        spellings += [symbol, f"{symbol} {code}", f"{code} {symbol}", f"{code}{symbol}"]
    return frozenset(map(_fold, spellings))


def _fold(symbol: str) -> str:
    return unicodedata.normalize("NFKC", symbol).casefold().rstrip(".")


def _ambiguity(text: str, digits: str) -> AmbiguousAmount:
    whole, fraction = re.split("[.,]", digits)
    readings = f"{whole}{fraction} or {whole}.{fraction.removesuffix('0')}"
    problem = f"is ambiguous: it could be {readings}. Write it without a thousands separator"
    return AmbiguousAmount("invalid_amount", f"The amount {text!r} {problem}.", field="amount")


def _refusal(text: str, problem: str) -> InvalidInput:
    return InvalidInput("invalid_amount", f"The amount {text[:40]!r} {problem}.", field="amount")
