"""PayPal's objects, as far as the desk reads them."""

import re
from typing import Annotated

from pydantic import AliasPath, Field

from refunds.domain.evidence import ObservedRefund, Status
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.providers.events import ObservedDispute
from refunds.providers.wire import Instant, Text, Units, Unreadable, Wire, Word

_CODES = "AUD BRL CAD CHF CNY CZK DKK EUR GBP HKD HUF ILS JPY MXN MYR NOK NZD PHP PLN RUB SEK"
CURRENCIES = frozenset(f"{_CODES} SGD THB TWD USD".split())
_WHOLE_UNITS = Units("PayPal", exponents={"HUF": 0, "JPY": 0, "TWD": 0})
ID = r"[A-Za-z0-9][A-Za-z0-9_-]{0,254}"
PayPalId = Annotated[str, Field(pattern=f"^{ID}$")]
_STATUSES = {"COMPLETED": Status.SUCCEEDED, "FAILED": Status.FAILED, "CANCELLED": Status.FAILED}


def write_value(money: Money) -> str:
    if money.currency in _WHOLE_UNITS.exponents:
        return str(_WHOLE_UNITS.write(money))
    return money.decimal


class Amount(Wire):
    value: Annotated[str, Field(pattern=r"^[0-9]{1,15}(\.[0-9]{1,6})?$")]
    currency_code: str

    def money(self) -> Money:
        whole, _, fraction = self.value.partition(".")
        units = Units("PayPal", exponents={self.currency_code.upper(): len(fraction)})
        return units.read(int(whole + fraction), self.currency_code)


class Link(Wire):
    href: str
    rel: str


def _parent_in(links: list[Link], collection: str) -> str:
    """Only the id is taken from a link, so that no reply can send our credentials elsewhere."""
    ups = (re.search(f"/{collection}/({ID})$", link.href) for link in links if link.rel == "up")
    return next((up[1] for up in ups if up), "")


class _Reason(Wire):
    reason: Word = ""


class RefundStub(Wire):
    """What an order or an event shows of a refund at the least."""

    id: PayPalId
    status: Word = ""
    custom_id: Text = ""
    invoice_id: Text = ""
    links: list[Link] = []

    @property
    def marker(self) -> str:
        return marker_among(self.custom_id, self.invoice_id)

    @property
    def capture_id(self) -> str:
        return _parent_in(self.links, "captures")

    @property
    def desk_status(self) -> Status:
        return _STATUSES.get(self.status, Status.PENDING)


def marker_among(custom: str, invoice: str) -> str:
    """Either field may hold the payment's own value in place of our key."""
    return invoice if stem_of(invoice) and not stem_of(custom) else custom or invoice


class RefundV1(Wire):
    """In the events of a sale, or of a capture that Payments v1 made."""

    id: PayPalId
    sale_id: PayPalId | None = None
    capture_id: PayPalId | None = None
    state: Word = ""
    custom: Text = ""
    invoice_number: Text = ""

    def as_v2(self) -> RefundStub:
        payment_id = self.sale_id or self.capture_id
        return RefundStub(
            id=self.id,
            status=self.state.upper(),
            custom_id=self.custom,
            invoice_id=self.invoice_number,
            links=[Link(rel="up", href=f"/captures/{payment_id}")] if payment_id else [],
        )


class Refund(RefundStub):
    amount: Amount | None = None
    status_details: _Reason | None = None
    acquirer_reference_number: Text = ""
    create_time: Instant | None = None
    update_time: Instant | None = None

    @property
    def is_whole(self) -> bool:
        return bool(self.amount and self.status and self.marker)

    def observed(self, capture_id: str) -> ObservedRefund:
        if self.amount is None or not self.status:
            raise Unreadable("the refund shows no amount or no status")
        reason = self.status_details.reason if self.status_details else ""
        return ObservedRefund(
            id=self.id,
            payment_id=self.capture_id or capture_id,
            marker=self.marker,
            money=self.amount.money(),
            status=self.desk_status,
            provider_status=self.status,
            failure=(reason or self.status) if self.desk_status is Status.FAILED else "",
            trace_number=self.acquirer_reference_number,
            created_at=self.create_time,
            changed_at=self.update_time,
        )


class _RelatedIds(Wire):
    order_id: PayPalId | None = None


class _Supplement(Wire):
    related_ids: _RelatedIds = _RelatedIds()


class Capture(Wire):
    id: PayPalId
    status: Word
    amount: Amount
    supplementary_data: _Supplement = _Supplement()
    links: list[Link] = []

    @property
    def order_id(self) -> str:
        named = self.supplementary_data.related_ids.order_id
        return named or _parent_in(self.links, "v2/checkout/orders")


class Identified(Wire):
    id: PayPalId


class _Payments(Wire):
    captures: list[Identified] = []
    refunds: list[Refund] = []


class _PurchaseUnit(Wire):
    payments: _Payments = _Payments()


class _Payer(Wire):
    payer_id: Word = ""
    email_address: Text | None = None
    given_name: Text | None = Field(None, validation_alias=AliasPath("name", "given_name"))
    surname: Text | None = Field(None, validation_alias=AliasPath("name", "surname"))

    @property
    def full_name(self) -> str:
        return " ".join(filter(None, (self.given_name, self.surname)))


class Order(Wire):
    id: PayPalId
    purchase_units: list[_PurchaseUnit]
    payer: _Payer = _Payer()


class _DisputedTransaction(Wire):
    seller_transaction_id: PayPalId | None = None


class Dispute(Wire):
    dispute_id: PayPalId
    status: Word = ""
    dispute_amount: Amount | None = None
    create_time: Instant | None = None
    disputed_transactions: list[_DisputedTransaction] = []

    def observed(self) -> tuple[ObservedDispute, ...]:
        return tuple(
            ObservedDispute(
                id=self.dispute_id,
                payment_id=transaction.seller_transaction_id,
                money=self.dispute_amount.money() if self.dispute_amount else None,
                provider_status=self.status,
                created_at=self.create_time,
            )
            for transaction in self.disputed_transactions
            if transaction.seller_transaction_id
        )


class Disputes(Wire):
    items: list[Dispute] = []
    links: list[Link] = []


class _Detail(Wire):
    issue: Word = ""
    description: str = ""


class Error(Wire):
    name: Word
    message: str = ""
    debug_id: Word = ""
    details: list[_Detail] = []

    @property
    def issues(self) -> list[str]:
        return [detail.issue for detail in self.details if detail.issue]

    @property
    def code(self) -> str:
        return self.issues[0] if self.issues else self.name

    @property
    def sentence(self) -> str:
        return (self.details[0].description if self.details else "") or self.message
