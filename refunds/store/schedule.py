"""Stores when a worker next looks at a refund, and what for."""

from refunds.domain.schedule import next_check_at, work_for
from refunds.domain.states import State
from refunds.models import Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def at_once(unit: UnitOfWork, refund: Refund) -> None:
    refund.next_action_at = unit.now
    unit.wake.add(refund.account_id)


def recheck(unit: UnitOfWork, refund: Refund) -> None:
    refund.next_action_at = next_check_at(unit.payment_of(refund), refund, now=unit.now)
    refund.rechecks += 1


def sort_work(payment: PaymentAggregate) -> None:
    for refund in payment.refunds:
        refund.work = work_for(refund)
        if refund.attempt_deadline:
            refund.next_action_at = refund.attempt_deadline
        elif refund.hold and refund.state == State.APPROVED:
            refund.next_action_at = None
