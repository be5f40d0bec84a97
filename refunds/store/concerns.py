"""Writes each refund's concerns to its row, and holds it for those that nobody accepted."""

from refunds import configuration
from refunds.domain import approval, concerns, customers, decisions
from refunds.domain.states import UNSENT, State
from refunds.models import Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def refresh_one(unit: UnitOfWork, payment: PaymentAggregate, refund: Refund) -> None:
    """Only an approver lifts a hold, even when its cause has gone."""
    if refund.state not in UNSENT and refund.state != State.UNKNOWN:
        return
    refund.concerns = dict(concerns.find(payment, refund))
    if decisions.lacks_approvals(refund):
        _note_rules(unit, payment, refund)
    if refund.state == State.AWAITING_APPROVAL:
        refund.approvals_needed = approval.approvals_needed(payment, refund)
        refund.is_uncompared = payment.record.read_at is not None and customers.is_uncompared(
            refund.customer, payment.record.payer
        )
    elif (hold := concerns.why_hold(refund, refund.concerns)) and hold != refund.hold:
        unit.audit(refund, "held", before={"hold": refund.hold}, after={"hold": hold})
        refund.hold = hold


def _note_rules(unit: UnitOfWork, payment: PaymentAggregate, refund: Refund) -> None:
    if refund.state == State.AWAITING_APPROVAL:
        in_force = {limit.label for limit in configuration.current().approval.all_limits}
        refund.past_limits = [label for label in refund.past_limits if label in in_force]
    if (sentences := approval.sentences(payment, refund)) != refund.approval_rules:
        refund.approval_rules = sentences
        note = " ".join(sentences) or "No rule or limit applies any more."
        unit.audit(refund, "rules_applied", after={"note": note})
