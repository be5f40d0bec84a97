"""When a worker next looks at a refund."""

from datetime import datetime, timedelta

from refunds.domain.states import UNSENT, State
from refunds.models import Refund, Work
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

MOST_JITTER = 1.1


def at_once(unit: UnitOfWork, refund: Refund) -> None:
    refund.next_action_at = unit.now
    unit.wake.add(refund.account_id)


def recheck(unit: UnitOfWork, refund: Refund) -> None:
    """Take the next step of the backoff, or stop where nothing is left to ask."""
    payment = unit.payment_of(refund)
    steps = payment.settings.recheck_seconds
    # The key spreads refunds that fell due together, the same way on every run.
    jitter = 1 + int(refund.key[:2], 16) / 256 * (MOST_JITTER - 1)
    later = unit.now + timedelta(seconds=steps[min(refund.rechecks, len(steps) - 1)] * jitter)
    times = [later] if _is_worth_asking(payment, refund, unit.now) else []
    if refund.state == State.PENDING:
        since = min(refund.state_since, unit.now)  # The clock may have gone back.
        overdue = since + timedelta(seconds=payment.settings.pending_overdue_seconds)
        times += [overdue] if overdue > unit.now else []
    refund.next_action_at = min(times, default=None)
    refund.rechecks += 1


def sort_work(payment: PaymentAggregate) -> None:
    for refund in payment.refunds:
        refund.work = _work_for(refund)
        if refund.attempt_deadline:
            refund.next_action_at = refund.attempt_deadline
        elif refund.hold and refund.state == State.APPROVED:
            refund.next_action_at = None


def _is_worth_asking(payment: PaymentAggregate, refund: Refund, now: datetime) -> bool:
    if refund.state == State.APPROVED:
        return True
    if not payment.capabilities.has_lookup:
        return refund.state == State.UNKNOWN and now < (refund.replay_until or now)
    if refund.state in (State.AWAITING_APPROVAL, State.UNKNOWN, State.PENDING):
        return True
    return now < (refund.follow_until or now)


def _work_for(refund: Refund) -> Work:
    if refund.attempt_deadline:
        return Work.EXPIRE
    if refund.state not in UNSENT:
        return Work.RESOLVE if refund.state == State.UNKNOWN else Work.FOLLOW
    if refund.state == State.APPROVED:
        return Work.SEND_BATCH if refund.batch_id else Work.SEND
    return Work.READ_BATCH if refund.batch_id else Work.READ
