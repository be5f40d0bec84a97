"""The group of the review queue that an open case is in, by its payment's records."""

from refunds.domain import repairs
from refunds.domain.balance import Balance, adjustments_of, tries_at
from refunds.domain.cases import ABOUT_BALANCE, KINDS, STILL_OWED, CaseKind
from refunds.domain.payment import Payment
from refunds.domain.queue_groups import STEP_GROUPS, Step
from refunds.domain.rows import Case, Refund
from refunds.domain.states import State

QUEUE_GROUPS = dict(sorted((STEP_GROUPS | KINDS).items(), key=lambda item: item[1].urgency))


def step_of(payment: Payment, case: Case, balance: Balance | None) -> str:
    """`balance` is that of the case's refund, if it has one.

    A proposal to close, a finding and the replay window come on top: see `queries.case_steps`.
    """
    refund = payment.refund_of(case)
    if refund is None or balance is None:
        if case.provider_refund_id and case.kind in STILL_OWED:
            return Step.OUTSIDE_FAILED
        if case.provider_refund_id and case.kind == CaseKind.OVERDUE:
            return Step.OUTSIDE_PENDING
        return case.kind
    if case.kind in STILL_OWED and repairs.why_wait(payment, refund):
        return Step.AWAIT_REPAIR
    if case.kind in ABOUT_BALANCE and any(a.is_waiting for a in adjustments_of(payment, refund)):
        return Step.CONFIRM_ADJUSTMENT
    return _to_pay(payment, case, refund, balance) if case.kind in STILL_OWED else case.kind


def _to_pay(payment: Payment, case: Case, refund: Refund, balance: Balance) -> str:
    if any(each.state == State.AWAITING_APPROVAL for each in tries_at(payment, refund)):
        return Step.APPROVE_NEW_TRY
    if not balance.owed:
        return Step.CORRECT
    return CaseKind.UNDERPAID if balance.paid else case.kind
