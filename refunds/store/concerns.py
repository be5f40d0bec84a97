"""Writes each refund's concerns to its row, and holds it for those that nobody accepted."""

from refunds.domain import approval, concerns
from refunds.domain.states import UNSENT, State
from refunds.models import Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def refresh_one(unit: UnitOfWork, payment: PaymentAggregate, refund: Refund) -> None:
    """Only an approver lifts a hold, even when its cause has gone."""
    if refund.state not in UNSENT and refund.state != State.UNKNOWN:
        return
    refund.concerns = dict(concerns.find(payment, refund))
    if refund.state == State.AWAITING_APPROVAL:
        refund.approvals_needed = approval.approvals_needed(payment, refund)
    elif (hold := concerns.why_hold(refund, refund.concerns)) and hold != refund.hold:
        unit.audit(refund, "held", before={"hold": refund.hold}, after={"hold": hold})
        refund.hold = hold
