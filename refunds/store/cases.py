"""Opens and ends cases, on the record. `domain.case_rules` says which a payment should have."""

from typing import Any

from django.db.models import QuerySet

from refunds import models
from refunds.audit import DESK
from refunds.domain import case_rules
from refunds.domain.cases import CaseKind, Resolution
from refunds.domain.money import Money
from refunds.domain.rows import ProviderRefund, Refund
from refunds.models import Case
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def review(unit: UnitOfWork, payment: PaymentAggregate) -> list[str]:
    """Bring a payment's cases in line with its records. Gives the kinds that it opened."""
    due = case_rules.cases_due(payment, now=unit.now)
    for case in payment.cases:
        is_over = case.is_open and (case.kind, case.subject) not in due
        if is_over and (why := case_rules.why_ended(payment, case)):
            end_case(unit, case, why=why)
    known = len(payment.cases)
    for spec in due.values():
        case = open_case(
            unit,
            spec.kind,
            subject=spec.subject,
            summary=spec.summary,
            account=payment.account.name,
            payment=payment,
            refund=spec.refund,
            provider_refund=spec.provider_refund,
            money=spec.money,
        )
        if case.is_open:
            case.summary = spec.summary
    return [case.kind for case in payment.cases[known:]]


def open_case(
    unit: UnitOfWork,
    kind: CaseKind,
    *,
    subject: str,
    summary: str,
    account: str,
    payment: PaymentAggregate | None = None,
    refund: Refund | None = None,
    provider_refund: ProviderRefund | None = None,
    money: Money | None = None,
) -> Case:
    """On a payment, a case that is open or that people have closed is not opened again."""
    for case in payment.cases if payment else ():
        same = case.kind == kind and case.subject == subject
        if same and (case.is_open or case.was_closed_by_hand):
            return case
    case = unit.add(
        Case(
            kind=kind,
            subject=subject,
            summary=summary,
            account_id=account,
            payment_id=payment.record.pk if payment else None,
            refund_id=refund.id if refund else None,
            provider_refund_id=provider_refund.id if provider_refund else None,
            amount_minor=money.minor if money else None,
            currency=money.currency if money else "",
            opened_at=unit.now,
        )
    )
    audit_case(unit, case, "case_opened", summary=summary)
    return case


def open_about(
    unit: UnitOfWork,
    kind: CaseKind,
    row: models.ProviderRefund,
    *,
    subject: str,
    summary: str,
    money: Money | None = None,
) -> Case:
    """A case about one provider refund. What is at risk is its amount, unless `money` says."""
    return open_case(
        unit,
        kind,
        subject=subject,
        summary=summary,
        account=row.account_id,
        payment=unit.payment_of(row),
        refund=unit.refund(row.refund_id) if row.refund_id else None,
        provider_refund=row,
        money=money or row.money,
    )


def open_once(
    unit: UnitOfWork, kind: CaseKind, subject: str, *, summary: str, account: str
) -> Case:
    """For a case that has no payment: the open one with this subject, or else a new one."""
    if case := _open_with(kind, subject).first():
        return unit.lock(Case, case.pk)
    return open_case(unit, kind, subject=subject, summary=summary, account=account)


def end_if_open(unit: UnitOfWork, kind: CaseKind, subject: str, *, why: str) -> None:
    if case := _open_with(kind, subject).first():
        end_case(unit, unit.lock(Case, case.pk), why=why)


def _open_with(kind: CaseKind, subject: str) -> QuerySet[Case]:
    return Case.objects.filter(kind=kind, subject=subject, closed_at=None)


def end_case(unit: UnitOfWork, case: Case, *, why: str = "") -> None:
    """The desk closes a case whose condition has ended."""
    case.resolution, case.closing_note = Resolution.ENDED, why
    case.closed_by_id, case.closed_at = None, unit.now
    audit_case(unit, case, "case_closed", resolution=case.resolution, note=why)


def audit_case(
    unit: UnitOfWork, case: Case, action: str, *, actor: object = DESK, **after: Any
) -> None:
    subject = unit.refund(case.refund_id) if case.refund_id else f"case:{case.pk}"
    unit.audit(subject, action, actor=actor, after={"case": case.pk, "kind": case.kind, **after})
