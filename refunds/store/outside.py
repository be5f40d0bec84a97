"""What needs attention among a payment's refunds that the desk did not make."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import UUID

from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.domain.states import LIVE
from refunds.models import ProviderRefund
from refunds.store.cases import CaseSpec
from refunds.store.payment_aggregate import PaymentAggregate

SUSPECTED_DOUBLE = "Suspected double"


def of_outside_refunds(payment: PaymentAggregate, now: datetime) -> Iterator[CaseSpec]:
    unpaid = _never_repaid(payment)
    for provider_refund in payment.provider_refunds:
        if provider_refund.refund_id:
            continue
        about = f"{provider_refund.provider_id} ({provider_refund.money})"
        about += f" of payment {payment.record.provider_id}"
        subject = str(provider_refund.pk)
        if provider_refund.is_live:
            twin = _twin_of(payment, provider_refund)
            is_unexpected = provider_refund.is_recent and payment.account.mode == "sole"
            if twin or (is_unexpected and not _has_report_case(payment, provider_refund)):
                summary = f"{about} was made outside the desk."
                if twin:
                    summary = f"{SUSPECTED_DOUBLE}: {about} has the same amount as {twin}."
                waiting = [each for each in payment.refunds if each.hold]
                ours = next(iter(waiting or reversed(payment.refunds)), None)
                yield CaseSpec(
                    CaseKind.OUTSIDE_REFUND,
                    subject,
                    summary,
                    provider_refund.money,
                    ours,
                    provider_refund,
                )
        if not provider_refund.is_swept:
            continue
        overdue_at = provider_refund.created_at + timedelta(
            seconds=payment.settings.pending_overdue_seconds
        )
        if provider_refund.status == Status.PENDING and now >= overdue_at:
            summary = f"{about} has been pending since {provider_refund.created_at:%Y-%m-%d}."
            yield CaseSpec(
                CaseKind.OVERDUE,
                subject,
                summary,
                provider_refund.money,
                provider_refund=provider_refund,
            )
        elif provider_refund in unpaid:
            kind = CaseKind.LATE_FAILURE if provider_refund.has_succeeded else CaseKind.FAILED
            summary = f"{about} failed, and no later refund of the payment makes up for it."
            if payment.record.disputed:
                summary += " The payment is disputed, so the customer may have the money."
            yield CaseSpec(
                kind, subject, summary, provider_refund.money, provider_refund=provider_refund
            )


def _has_report_case(payment: PaymentAggregate, provider_refund: ProviderRefund) -> bool:
    """A refund that only a settlement report shows has one case, not two."""
    return any(
        case.kind == CaseKind.UNMATCHED_REPORT_ROW
        and case.provider_refund_id == provider_refund.pk
        and (case.is_open or case.was_closed_by_hand)
        for case in payment.cases
    )


def _twin_of(payment: PaymentAggregate, provider_refund: ProviderRefund) -> str | None:
    """An equal refund of ours, or an equal and earlier one that is not."""
    for refund in payment.refunds:
        if refund.state in LIVE and refund.money == provider_refund.money:
            return refund.reference
    for other in payment.provider_refunds:
        if (
            other.is_live
            and other.money == provider_refund.money
            and _age(other) < _age(provider_refund)
        ):
            return other.provider_id
    return None


def _never_repaid(payment: PaymentAggregate) -> set[ProviderRefund]:
    """A later refund makes up for one failure only. One that also failed takes its place."""
    owed: dict[ProviderRefund, int] = {}
    for provider_refund in sorted(payment.provider_refunds, key=_age):
        tried_again = next(
            (failed for failed in owed if failed.money == provider_refund.money), None
        )
        if tried_again:
            del owed[tried_again]
        if provider_refund.status == Status.FAILED:
            owed[provider_refund] = provider_refund.amount_minor
        elif provider_refund.is_live and not tried_again:
            left = provider_refund.amount_minor
            for failed, minor in owed.items():
                owed[failed], left = max(0, minor - left), max(0, left - minor)
            owed = {failed: minor for failed, minor in owed.items() if minor}
    return set(owed)


def _age(provider_refund: ProviderRefund) -> tuple[datetime, bool, UUID]:
    """Providers give whole seconds. In a tie, a failed one is taken to be the earlier try."""
    return provider_refund.created_at, provider_refund.is_live, provider_refund.pk
