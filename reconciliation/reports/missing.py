"""Refunds that the reports should show and do not. That proves nothing, so it only opens a case."""

from functools import partial
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from more_itertools import chunked

from reconciliation.models.reports import ReportRow
from reconciliation.reports.differences import end_cases
from reconciliation.reports.formats import formats_of
from reconciliation.reports.matching import COMMIT_ROWS
from reconciliation.reports.queries import coverage
from refunds import clock
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.models import Account, Case, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork


def open_missing(account: Account) -> None:
    """A row is due only if the reports cover every moment at which it could be dated."""
    format_ = formats_of(account.provider)[0]
    for span in coverage(account.name, with_unfinished=True):
        paid = ProviderRefund.objects.filter(
            Q(refund__isnull=False) | Q(is_accepted=True),
            account=account,
            has_succeeded=True,
            overruled=False,
            created_at__range=(span.start, span.end),
            changed_at__lte=span.end - format_.booking_lag,
        )
        _open_where_absent(paid, Kind.REFUND)
        if format_.lists_returns:
            _open_where_absent(paid.filter(status=Status.FAILED), Kind.RETURN)


def end_found(account: Account) -> None:
    for kind in (Kind.REFUND, Kind.RETURN):
        waiting = _cases(kind).filter(account=account, closed_at=None)
        found = waiting.filter(_has_row(kind, "provider_refund__provider_id"))
        end_cases(found, why="A settlement report now shows it.")
        overruled = waiting.filter(provider_refund__overruled=True)
        end_cases(overruled, why="The desk no longer counts this refund as made.")


def _cases(kind: Kind) -> QuerySet[Case]:
    return Case.objects.filter(kind=CaseKind.MISSING_FROM_REPORT, subject__endswith=f":{kind}")


def _has_row(kind: Kind, provider_id: str) -> Exists:
    rows = ReportRow.objects.filter(account=OuterRef("account"), kind=kind)
    return Exists(rows.filter(provider_id=OuterRef(provider_id)))


def _open_where_absent(due: QuerySet[ProviderRefund], kind: Kind) -> None:
    existing = _cases(kind).filter(
        Q(closed_at=None) | Q(closed_by__isnull=False), provider_refund=OuterRef("pk")
    )
    absent = due.filter(~_has_row(kind, "provider_id"), ~Exists(existing))
    for pks in chunked(absent.values_list("pk", flat=True), COMMIT_ROWS):
        commit(partial(_open, pks=set(pks), kind=kind))


def _open(unit: UnitOfWork, *, pks: set[UUID], kind: Kind) -> None:
    payments = ProviderRefund.objects.filter(pk__in=pks).values_list("payment", flat=True)
    unit.lock_payments(set(payments))
    what = "going out" if kind == Kind.REFUND else "coming back"
    for row in (each for p in unit.payments for each in p.provider_refunds if each.pk in pks):
        summary = (
            f"No settlement report shows {row.provider_id} of "
            f"{clock.local_date(row.created_at)} {what}, although they cover that time."
        )
        subject = f"{row.pk}:{kind}"
        cases.open_about(unit, CaseKind.MISSING_FROM_REPORT, row, subject=subject, summary=summary)
