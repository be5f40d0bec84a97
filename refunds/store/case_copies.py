"""Copies onto each open case what the queue shows of it, so that the queue reads one table."""

from refunds.domain import next_steps, risk
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def review(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """After the payment's balances and cases have been reviewed."""
    at_risk = {}
    for case in (case for case in payment.cases if case.is_open):
        refund = payment.refund_of(case)
        stored = unit.balances.get(refund.debt) if refund else None
        balance = stored.figures if stored else None
        case.recorded_step = next_steps.step_of(payment, case, balance)
        if facts := risk.facts_of(payment, case, balance):
            case.debt, case.outstanding_minor = facts.debt, facts.outstanding
            case.is_live, at_risk[case] = facts.is_live, facts
    for case, facts in at_risk.items():
        case.own_risk_minor = risk.own_risk(payment, facts, at_risk.values())
