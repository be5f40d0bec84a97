"""Money as whole ISO 4217 minor units with a currency. Nothing here rounds."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

from babel.numbers import get_currency_symbol
from iso4217 import Currency

from refunds.domain.errors import InvalidInput

MAX_MINOR_UNITS = 10**15 - 1
# ISO 4217 drops a currency once it is withdrawn, but payments made in it stay in lists and reports.
_WITHDRAWN = ("ANG", "BGN", "CUC", "HRK", "LTL", "LVL", "MRO", "SLL", "STD", "VEF", "ZWL")
EXPONENTS: dict[str, int] = dict.fromkeys(_WITHDRAWN, 2) | {
    currency.code: currency.exponent for currency in Currency if currency.exponent is not None
}
_DECIMAL = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?")


def parse_currency(text: str) -> str:
    code = text.strip().upper()
    if code not in EXPONENTS:
        message = f"The currency {text[:20]!r} is not an ISO 4217 code, such as USD."
        raise InvalidInput("unknown_currency", message, field="currency")
    return code


@dataclass(frozen=True, slots=True)
class Money:
    minor: int
    currency: str

    @classmethod
    def parse(cls, amount: str, currency: str) -> "Money":
        """Read a positive decimal in major units, such as "12.50"."""
        code = parse_currency(currency)
        exponent = EXPONENTS[code]
        match = _DECIMAL.fullmatch(amount.strip())
        if match is None:
            raise _bad_amount(amount, "is not a positive decimal number, such as 12.50")
        whole, fraction = match[1], match[2] or ""
        if len(fraction) > exponent:
            raise _bad_amount(amount, f"has more decimals than {code}, which has {exponent}")
        minor = int(whole + fraction.ljust(exponent, "0"))
        if minor == 0:
            raise _bad_amount(amount, "is zero")
        if minor > MAX_MINOR_UNITS:
            raise _bad_amount(amount, "has more than 15 digits")
        return cls(minor, code)

    @property
    def major(self) -> Decimal:
        return Decimal(self.minor).scaleb(-EXPONENTS[self.currency])

    @property
    def decimal(self) -> str:
        """The amount as the API spells it: "1250.00"."""
        return f"{self.major:f}"

    def __str__(self) -> str:
        """The amount as people read it: "$1,250.00"."""
        # Babel's own digits follow custom, not ISO 4217, and would round some currencies.
        return f"{'-' if self.minor < 0 else ''}{_symbol(self.currency)}{abs(self.major):,f}"


@cache
def _symbol(currency: str) -> str:
    symbol = get_currency_symbol(currency, locale="en_US")
    return f"{symbol} " if symbol == currency else symbol


def _bad_amount(amount: str, problem: str) -> InvalidInput:
    return InvalidInput("invalid_amount", f"The amount {amount[:40]!r} {problem}.", field="amount")
