"""Between ISO 4217 minor units, which the books keep, and each provider's own units."""

from collections.abc import Mapping
from decimal import Decimal
from functools import cache

from iso4217 import Currency

WITHDRAWN = ("ANG", "BGN", "HRK", "SLL")  # Old payments keep them. Each had two decimals.


@cache
def iso_exponent(currency: str) -> int:
    if currency in WITHDRAWN:
        return 2
    exponent: int | None = Currency(currency).exponent
    if exponent is None:
        raise ValueError(f"{currency} has no minor unit.")
    return exponent


def major(amount_minor: int, currency: str) -> Decimal:
    return Decimal(amount_minor).scaleb(-iso_exponent(currency))


class Units:
    """A provider's exponents, given where they differ from ISO 4217."""

    def __init__(self, exponents: Mapping[str, int]) -> None:
        self._exponents = exponents

    def exponent(self, currency: str) -> int:
        return self._exponents.get(currency, iso_exponent(currency))

    def from_minor(self, amount_minor: int, currency: str) -> int:
        return _shift(amount_minor, self.exponent(currency) - iso_exponent(currency), currency)

    def to_minor(self, amount: int, currency: str) -> int:
        return _shift(amount, iso_exponent(currency) - self.exponent(currency), currency)


def _shift(amount: int, places: int, currency: str) -> int:
    whole, fraction = divmod(amount * 10 ** max(places, 0), 10 ** max(-places, 0))
    if fraction:
        raise ValueError(f"This provider takes whole {currency} only.")
    return int(whole)
