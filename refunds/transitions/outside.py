"""What needs attention among a payment's refunds that the desk did not make."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import UUID

from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.domain.states import LIVE
from refunds.models import ProviderRefund
from refunds.transitions.cases import Matter
from refunds.transitions.payment_file import PaymentFile

SUSPECTED_DOUBLE = "Suspected double"


def of_outside_refunds(file: PaymentFile, now: datetime) -> Iterator[Matter]:
    unpaid = _never_repaid(file)
    for made in file.provider_refunds:
        if made.refund_id:
            continue
        about = f"{made.provider_id} ({made.money}) of payment {file.payment.provider_id}"
        subject = str(made.pk)
        if made.is_live:
            twin = _twin_of(file, made)
            is_unexpected = made.is_recent and file.account.mode == "sole"
            if twin or (is_unexpected and not _has_report_case(file, made)):
                summary = f"{about} was made outside the desk."
                if twin:
                    summary = f"{SUSPECTED_DOUBLE}: {about} has the same amount as {twin}."
                waiting = [each for each in file.refunds if each.hold]
                ours = next(iter(waiting or reversed(file.refunds)), None)
                yield Matter(CaseKind.OUTSIDE_REFUND, subject, summary, made.money, ours, made)
        if not made.is_swept:
            continue
        overdue_at = made.created_at + timedelta(seconds=file.settings.pending_overdue_seconds)
        if made.status == Status.PENDING and now >= overdue_at:
            summary = f"{about} has been pending since {made.created_at:%Y-%m-%d}."
            yield Matter(CaseKind.OVERDUE, subject, summary, made.money, made=made)
        elif made in unpaid:
            kind = CaseKind.LATE_FAILURE if made.has_succeeded else CaseKind.FAILED
            summary = f"{about} failed, and no later refund of the payment makes up for it."
            if file.payment.disputed:
                summary += " The payment is disputed, so the customer may have the money."
            yield Matter(kind, subject, summary, made.money, made=made)


def _has_report_case(file: PaymentFile, made: ProviderRefund) -> bool:
    """A refund that only a settlement report shows has one case, not two."""
    return any(
        case.kind == CaseKind.UNMATCHED_REPORT_ROW
        and case.provider_refund_id == made.pk
        and (case.is_open or case.was_closed_by_hand)
        for case in file.cases
    )


def _twin_of(file: PaymentFile, made: ProviderRefund) -> str | None:
    """An equal refund of ours, or an equal and earlier one that is not."""
    for refund in file.refunds:
        if refund.state in LIVE and refund.money == made.money:
            return refund.reference
    for other in file.provider_refunds:
        if other.is_live and other.money == made.money and _age(other) < _age(made):
            return other.provider_id
    return None


def _never_repaid(file: PaymentFile) -> set[ProviderRefund]:
    """A later refund makes up for one failure only. One that also failed takes its place."""
    owed: dict[ProviderRefund, int] = {}
    for made in sorted(file.provider_refunds, key=_age):
        tried_again = next((failed for failed in owed if failed.money == made.money), None)
        if tried_again:
            del owed[tried_again]
        if made.status == Status.FAILED:
            owed[made] = made.amount_minor
        elif made.is_live and not tried_again:
            left = made.amount_minor
            for failed, minor in owed.items():
                owed[failed], left = max(0, minor - left), max(0, left - minor)
            owed = {failed: minor for failed, minor in owed.items() if minor}
    return set(owed)


def _age(made: ProviderRefund) -> tuple[datetime, bool, UUID]:
    """Providers give whole seconds. In a tie, a failed one is taken to be the earlier try."""
    return made.created_at, made.is_live, made.pk
