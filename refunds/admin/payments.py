"""A payment as people see it: what was captured, each refund of it, and what is left."""

from dataclasses import dataclass

from refunds.domain.money import Money
from refunds.domain.states import REPLACEABLE
from refunds.models import Payment, ProviderRefund, Refund
from refunds.transitions.payment_file import PaymentFile

WITH_ITS_REFUNDS = ("refunds", "provider_refunds")


@dataclass(frozen=True, slots=True)
class PaymentView:
    payment: Payment
    provider: str
    has_lookup: bool
    ours: list[Refund]
    others: list[ProviderRefund]  # Made outside the desk, or beyond what it asked for.
    unlisted: Money | None
    left: Money | None  # If every refund in doubt was made. None if the capture is not known.
    excess: Money | None


def view_of(file: PaymentFile, *, beside: Refund | None = None) -> PaymentView:
    payment, captured = file.payment, file.payment.captured
    proofs = {file.proof_of(refund) for refund in file.refunds}
    taken = file.balance_beside(Refund())
    left = captured.minor - taken.settled - taken.in_doubt if captured else 0
    unlisted = file.unexplained_minor()
    return PaymentView(
        payment=payment,
        provider=file.capabilities.label,
        has_lookup=file.capabilities.has_lookup,
        ours=[each for each in file.refunds if each == beside or each.state not in REPLACEABLE],
        others=[made for made in file.provider_refunds if made.is_live and made not in proofs],
        unlisted=Money(unlisted, payment.currency) if unlisted else None,
        left=Money(max(left, 0), payment.currency) if captured else None,
        excess=Money(-left, payment.currency) if left < 0 else None,
    )


def file_from(payment: Payment) -> PaymentFile:
    """Makes no query for a payment fetched with its account and `WITH_ITS_REFUNDS`."""
    refunds = sorted(payment.refunds.all(), key=lambda each: each.pk)
    return PaymentFile(payment.account, payment, refunds, list(payment.provider_refunds.all()))
