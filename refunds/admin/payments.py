"""A payment as people see it: what was captured, each refund of it, and what is left."""

from dataclasses import dataclass

from refunds import clients
from refunds.domain.balance import AdjustmentKind
from refunds.domain.money import Money
from refunds.domain.states import REPLACEABLE
from refunds.models import Account, Payment, ProviderRefund, Refund
from refunds.store.payment_aggregate import PaymentAggregate

WITH_ITS_REFUNDS = ("refunds", "provider_refunds")


@dataclass(frozen=True, slots=True)
class PaymentView:
    payment: Payment
    provider: str
    has_lookup: bool
    ours: list[Refund]
    others: list[ProviderRefund]  # Made outside the desk, or beyond what it asked for.
    amounts: list[tuple[Refund, Money]]  # Each of `ours`, and what the provider made it for.
    paid_another_way: list[Money]
    unlisted: Money | None
    left: Money | None  # If every refund in doubt was made. None if the capture is not known.
    excess: Money | None


def view_of(payment: PaymentAggregate, *, beside: Refund | None = None) -> PaymentView:
    record, captured = payment.record, payment.record.captured
    proofs = {payment.proof_of(refund) for refund in payment.refunds}
    taken = payment.taken_up_beside(Refund(currency=record.currency))
    left = captured.minor - taken.total if captured else 0
    unlisted = payment.unexplained_minor()
    ours = [each for each in payment.refunds if each == beside or each.state not in REPLACEABLE]
    adjusted = (a for a in payment.adjustments if a.kind == AdjustmentKind.PAID_ANOTHER_WAY)
    return PaymentView(
        payment=record,
        provider=payment.capabilities.label,
        has_lookup=payment.capabilities.has_lookup,
        ours=ours,
        amounts=[(each, (payment.proof_of(each) or each).money) for each in ours],
        paid_another_way=[
            a.money for a in adjusted if a.standing_minor and not a.provider_refund_id
        ],
        others=[each for each in payment.provider_refunds if each.is_live and each not in proofs],
        unlisted=Money(unlisted, record.currency) if unlisted else None,
        left=Money(max(left, 0), record.currency) if captured else None,
        excess=Money(-left, record.currency) if left < 0 else None,
    )


def aggregate_from(payment: Payment) -> PaymentAggregate:
    """Makes no query for a payment fetched with its account and `WITH_ITS_REFUNDS`."""
    refunds = sorted(payment.refunds.all(), key=lambda each: each.pk)
    return PaymentAggregate(payment.account, payment, refunds, list(payment.provider_refunds.all()))


def provider_link(account: Account, payment_id: str, refund_id: str) -> str | None:
    if not account.is_configured:
        return None
    return clients.adapter_for(account.name).link_to(payment_id=payment_id, refund_id=refund_id)
