"""Opens and closes one case, on the record."""

from dataclasses import dataclass
from typing import Any

from refunds.audit import DESK
from refunds.domain.cases import CaseKind, Resolution
from refunds.domain.money import Money
from refunds.models import Case, ProviderRefund, Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, slots=True)
class CaseSpec:
    """Something that should have a case."""

    kind: CaseKind
    subject: str
    summary: str
    money: Money
    refund: Refund | None = None
    provider_refund: ProviderRefund | None = None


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
    """With a file, a case that is open or that people have closed is not opened again."""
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
            refund_id=refund.pk if refund else None,
            provider_refund_id=provider_refund.pk if provider_refund else None,
            amount_minor=money.minor if money else None,
            currency=money.currency if money else "",
            opened_at=unit.now,
        )
    )
    audit_case(unit, case, "case_opened", summary=summary)
    return case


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
