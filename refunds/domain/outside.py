"""The cases of a payment's outside refunds: those that the desk did not make."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from refunds.domain.cases import CaseKind, CaseSpec
from refunds.domain.evidence import Status
from refunds.domain.payment import Payment
from refunds.domain.rows import Case, ProviderRefund
from refunds.domain.states import LIVE

ONE_STANDS = "Only one of them still stands."


def cases_due(payment: Payment, *, now: datetime) -> Iterator[CaseSpec]:
    for row in payment.provider_refunds:
        if row.refund_id:
            continue
        subject = str(row.id)
        about = f"{row.provider_id} ({row.money}) of payment {payment.record.provider_id}"
        if row.is_live and ((twin := _twin_of(payment, row)) or _is_unexpected(payment, row)):
            summary = f"{about} was made outside the desk."
            if twin:
                summary = f"Suspected double: {about} has the same amount as {twin}."
            held = [each for each in payment.refunds if each.hold]
            ours = next(iter(held or reversed(payment.refunds)), None)
            yield CaseSpec(CaseKind.OUTSIDE_REFUND, subject, summary, row.money, ours, row)
        if not row.is_swept:  # Nothing follows its status, so the one on record may be stale.
            continue
        overdue_at = row.created_at + timedelta(seconds=payment.settings.pending_overdue_seconds)
        if row.status == Status.PENDING and now >= overdue_at:
            summary = f"{about} has been pending since {row.created_at:%Y-%m-%d}."
            yield CaseSpec(CaseKind.OVERDUE, subject, summary, row.money, None, row)
        elif row.status == Status.FAILED and row in _never_repaid(payment):
            kind = CaseKind.LATE_FAILURE if row.has_succeeded else CaseKind.FAILED
            summary = f"{about} failed, and no later refund of the payment makes up for it."
            if payment.record.disputed:
                summary += " The payment is disputed, so the customer may have the money."
            yield CaseSpec(kind, subject, summary, row.money, None, row)


def why_ended(payment: Payment, case: Case) -> str | None:
    """That somebody refunded behind the desk's back is for people to review, even if it failed."""
    rows = payment.provider_refunds
    if any(row.id == case.provider_refund_id and row.refund_id for row in rows):
        return "It carries the key of one of the desk's refunds."
    has_failed = any(not row.is_live and row.money == case.money for row in rows)
    return ONE_STANDS if has_failed and is_suspected_double(payment, case) else None


def is_suspected_double(payment: Payment, case: Case) -> bool:
    """Whether an outside refund had a twin when its case was last due."""
    row = next((r for r in payment.provider_refunds if r.id == case.provider_refund_id), None)
    if row is None or case.kind != CaseKind.OUTSIDE_REFUND:
        return False
    if row.is_live and _is_unexpected(payment, row):  # Due now, with or without a twin.
        return _twin_of(payment, row) is not None
    since = case.opened_at if row.is_live else row.learned_at
    return _twin_of(payment, row, or_fell_since=since) is not None


def _is_unexpected(payment: Payment, row: ProviderRefund) -> bool:
    """On an account that only the desk refunds. One that a report found has that case instead."""
    has_report_case = any(
        case.kind == CaseKind.UNMATCHED_REPORT_ROW
        and case.provider_refund_id == row.id
        and (case.is_open or case.was_closed_by_hand)
        for case in payment.cases
    )
    return row.is_recent and payment.account.mode == "sole" and not has_report_case


def _twin_of(
    payment: Payment, row: ProviderRefund, *, or_fell_since: datetime | None = None
) -> str | None:
    """A standing refund of the same amount: one of ours, or an earlier one at the provider."""

    def fell_lately(at: datetime) -> bool:
        return or_fell_since is not None and at >= or_fell_since

    for refund in payment.refunds:
        sent_at = refund.first_sent_at
        stands = refund.state in LIVE or (sent_at and fell_lately(refund.state_since))
        repays_it = not row.is_live and sent_at and sent_at > row.learned_at
        if stands and not repays_it and refund.money == row.money:
            return refund.reference
    for other in payment.provider_refunds:
        stands = other.is_live or fell_lately(other.learned_at)
        is_earlier = (other.created_at, other.id) < (row.created_at, row.id)
        if stands and is_earlier and other.money == row.money:
            return other.provider_id
    return None


def _never_repaid(payment: Payment) -> set[ProviderRefund]:
    """A later refund makes up for one failure only. One that also failed takes its place."""
    owed: dict[ProviderRefund, int] = {}
    # Providers give whole seconds. In a tie, a failed one is taken to be the earlier try.
    for row in sorted(payment.provider_refunds, key=lambda r: (r.created_at, r.is_live, r.id)):
        tried_again = next((failed for failed in owed if failed.money == row.money), None)
        if tried_again:
            del owed[tried_again]
        if row.status == Status.FAILED:
            owed[row] = row.amount_minor
        elif row.is_live and not tried_again:
            left = row.amount_minor
            for failed, minor in owed.items():
                owed[failed], left = max(0, minor - left), max(0, left - minor)
            owed = {failed: minor for failed, minor in owed.items() if minor}
    return set(owed)
