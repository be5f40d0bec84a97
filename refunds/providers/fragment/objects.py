"""Fragment's payments, and the operations that read and refund them."""

from typing import Annotated

from pydantic import AliasPath, Field

from refunds.domain.evidence import ObservedPayment, ObservedRefund, Status
from refunds.domain.money import Money
from refunds.providers.wire import Id, Instant, Text, Unreadable, Wire, Word

_REFUND = "id ik amount status created"
_PAYMENT = f"id ik status amount refundedAmount refunds {{ nodes {{ {_REFUND} }} }}"
REFUND_PAYMENT = (
    "mutation DeskRefund($key: SafeString!, $target: PaymentMatchInput!,"
    " $refund: RefundPaymentInput!) {"
    " refundPayment(ik: $key, payment: $target, refund: $refund) { __typename"
    f" ... on RefundPaymentResult {{ isIkReplay refund {{ {_REFUND} }} payment {{ id ik }} }}"
    " ... on Error { code message retryable } } }"
)
READ_PAYMENT = (
    "query DeskLookup($target: PaymentMatchInput!) {"
    f" payment(payment: $target) {{ {_PAYMENT} }} }}"
)
LIST_PAYMENTS = (
    "query DeskSweep($ledger: LedgerMatchInput!, $after: String) { ledger(ledger: $ledger) {"
    f" payments(first: 100, after: $after) {{ nodes {{ {_PAYMENT} }}"
    " pageInfo { hasNextPage endCursor } } } }"
)
READ_LEDGER = "query DeskCheck($ledger: LedgerMatchInput!) { ledger(ledger: $ledger) { id } }"

Cents = Annotated[str, Field(pattern=r"^[0-9]{1,15}$")]
STATUSES = {"settled": Status.SUCCEEDED, "failed": Status.FAILED}


class Refund(Wire):
    id: Id
    ik: Text
    amount: Cents
    status: Word
    created: Instant | None = None

    def observed(self, payment_key: str) -> ObservedRefund:
        status = STATUSES.get(self.status, Status.PENDING)
        return ObservedRefund(
            id=self.id,
            payment_id=payment_key,
            marker=self.ik,
            money=Money(int(self.amount), "USD"),
            status=status,
            provider_status=self.status,
            failure="Fragment gives no reason." if status is Status.FAILED else "",
            created_at=self.created,
        )


class Payment(Wire):
    ik: Id
    status: Word = ""
    amount: Cents
    refundedAmount: Cents
    refunds: list[Refund] = Field(validation_alias=AliasPath("refunds", "nodes"))

    def observed(self, request_id: str = "") -> ObservedPayment:
        refunds = tuple(refund.observed(self.ik) for refund in self.refunds)
        listed = sum(refund.money.minor for refund in refunds)
        return ObservedPayment(
            id=self.ik,
            refunds=refunds,
            captured=Money(0 if self.status == "needs_payment_method" else int(self.amount), "USD"),
            # The list has no paging, and may be cut short. The total shows by how much.
            unlisted_minor=max(int(self.refundedAmount) - listed, 0),
            request_id=request_id,
        )


class RefundResult(Wire):
    isIkReplay: bool
    refund: Refund
    payment_key: Id = Field(validation_alias=AliasPath("payment", "ik"))


class PageInfo(Wire):
    hasNextPage: bool
    endCursor: str | None = None

    def next_after(self, after: str | None) -> str | None:
        if self.hasNextPage and self.endCursor in (None, "", after):
            raise Unreadable("the list says that it has more, but does not move on")
        return self.endCursor if self.hasNextPage else None


class PaymentsPage(Wire):
    payments: list[Payment] = Field(validation_alias=AliasPath("payments", "nodes"))
    info: PageInfo = Field(validation_alias=AliasPath("payments", "pageInfo"))


class LedgerId(Wire):
    id: Id
