"""Stripe's objects, as far as the desk reads them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AliasPath, BeforeValidator, Field

from refunds.domain.evidence import ObservedRefund, Status
from refunds.domain.money import EXPONENTS
from refunds.providers.events import ObservedDispute
from refunds.providers.wire import Id, Text, Units, UnixTime, Unreadable, Wire, Word, from_unix

MARKER = "refund_desk_key"
_ZERO_DECIMAL = "BIF CLP DJF GNF JPY KMF KRW MGA PYG RWF VND VUV XAF XOF XPF"
_THREE_DECIMAL = ("BHD", "JOD", "KWD", "OMR", "TND")
UNITS = Units(
    "Stripe",
    exponents=dict.fromkeys(EXPONENTS, 2)
    | dict.fromkeys(_ZERO_DECIMAL.split(), 0)
    | dict.fromkeys(_THREE_DECIMAL, 3),
    multiples=dict.fromkeys(_THREE_DECIMAL, 10),
)
_STATUSES = {"succeeded": Status.SUCCEEDED, "failed": Status.FAILED, "canceled": Status.FAILED}

# Another object, which Stripe gives as its id or, when it is expanded, whole.
_Link = Annotated[Id, BeforeValidator(lambda to: to.get("id") if isinstance(to, dict) else to)]


class Item(Wire):
    id: Id


class Page(Wire):
    data: list[dict[str, Any]]
    has_more: bool

    def next_after(self, after: str) -> str:
        """The id after which the next page starts, or nothing on the last page."""
        if not self.has_more:
            return ""
        last = Item.read(self.data[-1]).id if self.data else after
        if last == after:
            raise Unreadable("the list says that it has more, but does not move on")
        return last


class _OfPayment(Wire):
    id: Id
    payment_intent: _Link | None = None
    charge: _Link | None = None
    amount: int
    currency: str
    status: Word | None = None
    created: UnixTime | None = None

    def payment_ids(self) -> tuple[str, ...]:
        """The canonical id comes first: the payment intent's, if there is one."""
        return tuple(filter(None, (self.payment_intent, self.charge)))


class _Metadata(Wire):
    refund_desk_key: Text = ""


class _Trace(Wire):
    reference: Text | None = None


class Refund(_OfPayment):
    object: Literal["refund"]
    metadata: _Metadata | None = None
    failure_reason: Word | None = None
    pending_reason: Word | None = None
    destination_details: dict[str, Any] | None = None
    source_transfer_reversal: _Link | None = None
    # Only where `balance_transaction` is expanded.
    category: str = Field(
        "", validation_alias=AliasPath("balance_transaction", "reporting_category")
    )

    @property
    def marker(self) -> str:
        return self.metadata.refund_desk_key if self.metadata else ""

    @property
    def is_of_a_payment(self) -> bool:
        """Not of a customer's balance, nor a Connect transfer that the platform takes back."""
        return bool(self.payment_ids()) and not self.source_transfer_reversal

    def observed(self) -> ObservedRefund:
        ids = self.payment_ids()
        if not ids:
            raise Unreadable("the refund names no payment")
        word = self.status or "pending"
        status = _STATUSES.get(word, Status.PENDING)
        destination = self.destination_details or {}
        trace = _Trace.read(destination.get(str(destination.get("type", "card"))) or {})
        return ObservedRefund(
            id=self.id,
            payment_id=ids[0],
            payment_aliases=ids[1:],
            marker=self.marker,
            money=UNITS.read(self.amount, self.currency),
            status=status,
            provider_status=word,
            reopened=word == "requires_action",
            failure=(self.failure_reason or word) if status is Status.FAILED else "",
            trace_number=trace.reference or "",
            created_at=from_unix(self.created),
        )


class Dispute(_OfPayment):
    charge: Id

    def observed(self) -> ObservedDispute:
        ids = self.payment_ids()
        return ObservedDispute(
            id=self.id,
            payment_id=ids[0],
            payment_aliases=ids[1:],
            money=UNITS.read(self.amount, self.currency),
            provider_status=self.status or "",
            created_at=from_unix(self.created),
        )


class Capture(Wire):
    """The part of a charge that says how much of the authorised amount was taken."""

    amount: int
    captured: bool
    amount_captured: int | None = None  # Can be null on a charge made before 2025.

    @property
    def taken(self) -> int:
        if not self.captured:
            return 0
        return self.amount if self.amount_captured is None else self.amount_captured

    def may_be_released_by(self, refund: Refund) -> bool:
        """Before 2025, Stripe made a Refund of whatever was authorised and never captured.

        That is certain if nothing was captured. Otherwise only the refund's `category` tells.
        """
        is_the_rest = not self.captured or refund.amount == self.amount - self.taken
        return is_the_rest and not refund.marker


class Charge(Capture):
    id: Id
    payment_intent: _Link | None = None
    currency: str
    amount_refunded: int
    refunds: Page | None = None  # The newest ten.
    disputed: bool = False
    customer: _Link | None = None
    name: Text | None = Field(None, validation_alias=AliasPath("billing_details", "name"))
    email: Text | None = Field(None, validation_alias=AliasPath("billing_details", "email"))
    receipt_email: Text | None = None
    transfer: Any = None
    transfer_data: Any = None
    application_fee: Any = None
    application_fee_amount: int | None = None

    def choices(self) -> tuple[str, ...]:
        """Under Connect, Stripe's defaults leave the platform alone to pay for a refund."""
        applies = {
            "reverse_transfer": self.transfer or self.transfer_data,
            "refund_application_fee": self.application_fee or self.application_fee_amount,
        }
        return tuple(option for option, needed in applies.items() if needed)


class PaymentIntent(Wire):
    id: Id
    currency: str
    customer: _Link | None = None
    latest_charge: dict[str, Any] | Id | None


class Error(Wire):
    type: Word = Field(validation_alias=AliasPath("error", "type"))
    code: Word | None = Field(None, validation_alias=AliasPath("error", "code"))
    message: str | None = Field(None, validation_alias=AliasPath("error", "message"))

    @property
    def sentence(self) -> str:
        # Stripe quotes a refused key in part.
        return re.sub(r"\b[rs]k_(live|test)_[\w*]+", "[secret]", self.message or "")
