"""Cases for rows that disagree with the desk."""

from collections.abc import Collection, Sequence
from functools import partial
from uuid import UUID

from django.db.models import Exists, OuterRef, QuerySet
from more_itertools import chunked

from reconciliation.models.reports import ReportRow, RowOutcome
from refunds import clock
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.models import Case, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store import cases, schedule
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

ROW_SUBJECT = "report-row:"
SHARED_SUBJECT = "report-rows:"
COMMIT_CASES = 250


def lock_provider_refunds(unit: UnitOfWork, **which: object) -> dict[str, ProviderRefund]:
    """Gives every provider refund of their payments, by the provider's id."""
    known = ProviderRefund.objects.filter(**which)
    unit.lock_payments(set(known.values_list("payment", flat=True)))
    return {each.provider_id: each for p in unit.payments for each in p.provider_refunds}


def open_cases(unit: UnitOfWork, *, account: str, ids: Collection[int]) -> None:
    """These rows still disagree after all that they prove has been applied."""
    rows = list(ReportRow.objects.filter(pk__in=ids).order_by("pk"))
    provider_ids = {row.provider_id for row in rows}
    locked = lock_provider_refunds(unit, account=account, provider_id__in=provider_ids)
    for row in rows:
        known = locked.get(row.provider_id)
        unit.changes.track(row)
        case = _case_about(unit, row, known) if known else _case_without_payment(unit, row)
        row.outcome, row.case_id = RowOutcome.UNMATCHED, case.pk
        row.provider_refund_id = known.pk if known else None


def open_unmatched(unit: UnitOfWork, row: ReportRow, known: ProviderRefund) -> Case:
    kind, subject = CaseKind.UNMATCHED_REPORT_ROW, f"{ROW_SUBJECT}{known.pk}"
    summary = f"{_quote(row)}, and no refund of the desk's has that id or marker."
    return cases.open_about(unit, kind, known, subject=subject, summary=summary, money=row.money)


def share_one_case(unit: UnitOfWork, *, account: str, rows: QuerySet[ReportRow]) -> None:
    kind, subject = CaseKind.UNMATCHED_REPORT_ROW, f"{SHARED_SUBJECT}{account}"
    summary = (
        "The settlement reports hold many more refunds, of payments that the desk has "
        "never seen. The page of each report lists them."
    )
    case = cases.open_once(unit, kind, subject, summary=summary, account=account)
    rows.update(outcome=RowOutcome.UNMATCHED, case_id=case.pk)


def end_agreed(account: str) -> None:
    """A case about rows ends once no row points to it."""
    of_rows = Case.objects.filter(account=account, closed_at=None, subject__startswith="report-row")
    unused = of_rows.filter(~Exists(ReportRow.objects.filter(case=OuterRef("pk"))))
    end_cases(unused, why="The report and the desk now agree.")


def end_cases(ended: QuerySet[Case], *, why: str) -> None:
    def step(unit: UnitOfWork, page: Sequence[tuple[UUID, UUID | None]]) -> None:
        unit.lock_payments({record for _, record in page if record})
        loaded = {case.pk: case for payment in unit.payments for case in payment.cases}
        for pk, _ in page:
            case = loaded.get(pk) or unit.lock(Case, pk)
            if case.is_open:
                cases.end_case(unit, case, why=why)

    for page in chunked(ended.values_list("pk", "payment"), COMMIT_CASES):
        commit(partial(step, page=page))


def _case_about(unit: UnitOfWork, row: ReportRow, known: ProviderRefund) -> Case:
    payment = unit.payment_of(known)
    refund = unit.refund(known.refund_id) if known.refund_id else None
    if row.kind in (Kind.CREDIT, Kind.UNCLEAR) or (row.kind == Kind.FAILED and known.is_live):
        if refund and payment.capabilities.has_lookup:
            schedule.at_once(unit, refund)
        problem = "and the desk cannot tell from that what happened to the money"
    elif row.money != known.money:
        problem = f"and the desk has it as {known.money}"
    elif earlier := _existing_case(payment.cases, known):
        return earlier
    elif row.kind == Kind.RETURN:
        problem = "and the desk cannot tie that to the refund that it has as paid"
    elif known.status == Status.FAILED and not known.has_succeeded:
        problem = "and no report shows the money coming back, although the refund failed"
    elif known.has_succeeded:
        problem = "and the reports show that money leaving more than once"
    else:
        problem = f"and the desk has it as {known.status}"
    kind = CaseKind.MISMATCH
    subject = f"{ROW_SUBJECT}{known.pk}:{row.kind}:{row.amount_minor}{row.currency}"
    summary = f"{_quote(row)}, {problem}."
    return cases.open_about(unit, kind, known, subject=subject, summary=summary, money=row.money)


def _existing_case(known: list[Case], provider_refund: ProviderRefund) -> Case | None:
    """The case that was opened when the refund itself was recorded."""
    pk = provider_refund.pk
    subject = f"{pk}:terms" if provider_refund.refund_id else f"{ROW_SUBJECT}{pk}"
    existing = (case for case in known if case.is_open or case.was_closed_by_hand)
    return next((case for case in existing if case.subject == subject), None)


def _case_without_payment(unit: UnitOfWork, row: ReportRow) -> Case:
    """The row names no payment, or proves nothing."""
    kind, subject = CaseKind.UNMATCHED_REPORT_ROW, f"{ROW_SUBJECT}{row.pk}"
    existing = Case.objects.filter(kind=kind, subject=subject).exclude(
        closed_at__isnull=False, closed_by=None
    )
    summary = f"{_quote(row)}, and no refund of the desk's has that id."
    return existing.first() or cases.open_once(
        unit, kind, subject, summary=summary, account=row.account_id, money=row.money
    )


def _quote(row: ReportRow) -> str:
    payment = f" of payment {row.payment_reference}" if row.payment_reference else ""
    return (
        f"A settlement report shows {row.provider_id}{payment} as {row.label!r} "
        f"for {row.money} on {clock.local_date(row.happened_at)}"
    )
