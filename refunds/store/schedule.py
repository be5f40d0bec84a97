"""Stores when a worker next looks at a refund, and what for."""

from datetime import datetime

from refunds.domain.schedule import due_at, next_check_at, work_for
from refunds.models import Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def at(refund: Refund, moment: datetime | None) -> None:
    """This takes the place of a worker's lease. An open attempt stays that worker's."""
    refund.next_action_at = moment
    if not refund.attempt_deadline:
        refund.claimed_by = None


def at_once(unit: UnitOfWork, refund: Refund) -> None:
    at(refund, unit.now)
    unit.wake.add(refund.account_id)


def recheck(unit: UnitOfWork, refund: Refund) -> None:
    at(refund, next_check_at(unit.payment_of(refund), refund, now=unit.now))
    if not refund.attempt_deadline:  # Early lookups must not put off the replay that follows.
        refund.rechecks += 1


def sort_work(payment: PaymentAggregate) -> None:
    for refund in payment.refunds:
        refund.work, refund.next_action_at = work_for(refund), due_at(refund)
        if refund.next_action_at is None:
            refund.claimed_by = None
