"""Adyen's amounts and replies."""

from typing import Annotated, Literal

from pydantic import Field

from refunds.domain.money import Money
from refunds.providers.wire import Text, Units, Wire, Word

UNITS = Units("Adyen", exponents={"CLP": 2, "ISK": 2, "CVE": 0, "IDR": 0})
# No colon, so that a webhook's signed fields cannot be cut in other places than Adyen cut them.
REFERENCE = r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}"
PspReference = Annotated[str, Field(pattern=f"^{REFERENCE}$")]


class Amount(Wire):
    value: int
    currency: str

    def money(self) -> Money:
        return UNITS.read(self.value, self.currency)


class Receipt(Wire):
    status: Literal["received"]
    pspReference: PspReference
    paymentPspReference: PspReference
    merchantAccount: str
    reference: Text | None = None
    amount: Amount | None = None  # The schema requires it, but Adyen's guide leaves it out.


class Error(Wire):
    errorCode: Word | None = None
    errorType: Word | None = None
    message: str | None = None
