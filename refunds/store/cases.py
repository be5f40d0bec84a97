"""Opens and ends cases, on the record. `domain.case_rules` says which a payment should have."""

from typing import Any
from uuid import UUID

from refunds.audit import DESK
from refunds.domain import balance_cases, case_rules
from refunds.domain.cases import STILL_OWED, CaseKind, CaseSpec, Resolution
from refunds.domain.money import Money
from refunds.models import Case, ProviderRefund
from refunds.store import case_copies
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def review(unit: UnitOfWork, payment: PaymentAggregate) -> list[str]:
    """Bring a payment's cases in line with its records. Gives the kinds that it opened."""
    due = case_rules.cases_due(payment, now=unit.now)
    for case in payment.cases:
        is_over = case.is_open and (case.kind, case.subject) not in due
        if is_over and (why := case_rules.why_ended(payment, case)):
            end_case(unit, case, why=why)
        elif is_over and case.kind == CaseKind.DISPUTE:
            case.amount_minor = 0  # None of its refunds stands.
    known = len(payment.cases)
    for spec in due.values():
        case = _open_on(unit, payment, spec)
        if case.is_open:
            if balance_cases.outgrows_proposal(case, spec):
                withdraw_proposal(unit, case, note=f"{spec.money} is now owed.")
            case.summary = spec.summary
            if spec.money:
                case.amount_minor, case.currency = spec.money.minor, spec.money.currency
            if spec.refund and spec.kind in STILL_OWED:  # The try to replace, or to go on from.
                case.refund_id = spec.refund.id
    case_copies.review(unit, payment)
    return [case.kind for case in payment.cases[known:]]


def open_about(
    unit: UnitOfWork,
    kind: CaseKind,
    row: ProviderRefund,
    *,
    subject: str,
    summary: str,
    money: Money | None = None,
) -> Case:
    """A case about one provider refund. What is at risk is its amount, unless `money` says."""
    refund = unit.refund(row.refund_id) if row.refund_id else None
    spec = CaseSpec(kind, subject, summary, money or row.money, refund, row)
    return _open_on(unit, unit.payment_of(row), spec)


def open_once(
    unit: UnitOfWork,
    kind: CaseKind,
    subject: str,
    *,
    summary: str,
    account: str,
    money: Money | None = None,
) -> Case:
    """For a case that has no payment: the open one with this subject, or else a new one."""
    spec = CaseSpec(kind, subject, summary, money)
    return _lock_open(unit, kind, subject) or _add(unit, spec, account, payment_id=None)


def end_if_open(unit: UnitOfWork, kind: CaseKind, subject: str, *, why: str) -> None:
    if case := _lock_open(unit, kind, subject):
        end_case(unit, case, why=why)


def _open_on(unit: UnitOfWork, payment: PaymentAggregate, spec: CaseSpec) -> Case:
    """A case that is open, or that people have closed, is not opened again."""
    for case in payment.cases:
        is_same = (case.kind, case.subject) == (spec.kind, spec.subject)
        if is_same and (case.is_open or case.was_closed_by_hand):
            return case
    return _add(unit, spec, payment.account.name, payment_id=payment.record.pk)


def _add(unit: UnitOfWork, spec: CaseSpec, account: str, *, payment_id: UUID | None) -> Case:
    case = Case(
        kind=spec.kind,
        subject=spec.subject,
        summary=spec.summary,
        account_id=account,
        payment_id=payment_id,
        refund_id=spec.refund.id if spec.refund else None,
        provider_refund_id=spec.provider_refund.id if spec.provider_refund else None,
        amount_minor=spec.money.minor if spec.money else None,
        currency=spec.money.currency if spec.money else "",
        opened_at=unit.now,
        recorded_step=spec.kind,
    )
    if not case.refund_id:
        unit.start_trail(_trail_of(case))
    audit_case(unit, unit.add(case), "case_opened", summary=spec.summary)
    return case


def _lock_open(unit: UnitOfWork, kind: CaseKind, subject: str) -> Case | None:
    case = Case.objects.filter(kind=kind, subject=subject, closed_at=None).first()
    return case and unit.lock(Case, case.pk)


def end_case(unit: UnitOfWork, case: Case, *, why: str = "") -> None:
    """The desk closes a case whose condition has ended."""
    case.resolution, case.closing_note = Resolution.ENDED, why
    case.closed_by_id, case.closed_at = None, unit.now
    audit_case(unit, case, "case_closed", resolution=case.resolution, note=why)


def withdraw_proposal(unit: UnitOfWork, case: Case, *, actor: object = DESK, **after: str) -> None:
    audit_case(unit, case, "close_withdrawn", actor=actor, resolution=case.resolution, **after)
    case.resolution, case.closing_note, case.closed_by_id = "", "", None


def _trail_of(case: Case) -> str:
    return f"case:{case.pk}"


def audit_case(
    unit: UnitOfWork, case: Case, action: str, *, actor: object = DESK, **after: Any
) -> None:
    subject = unit.refund(case.refund_id) if case.refund_id else _trail_of(case)
    unit.audit(subject, action, actor=actor, after={"case": case.pk, "kind": case.kind, **after})
