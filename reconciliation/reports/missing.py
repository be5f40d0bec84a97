"""Cases for refunds that the reports do not show."""

from datetime import datetime
from functools import partial
from uuid import UUID

from django.db.models import Exists, OuterRef, Q, QuerySet
from more_itertools import chunked

from reconciliation.models.reports import ReportRow
from reconciliation.reports.differences import COMMIT_CASES, end_cases, lock_provider_refunds
from reconciliation.reports.formats import formats_of
from reconciliation.reports.queries import coverage, missing_cases
from refunds import clock
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Status
from refunds.models import Account, Case, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork


def open_missing(account: Account, *, made_since: datetime | None = None) -> None:
    """A row is due only if the reports cover every moment at which it could be dated."""
    format_ = formats_of(account.provider)[0]
    for span in coverage(account.name, with_unfinished=True):
        paid = ProviderRefund.objects.filter(
            Q(refund__isnull=False) | Q(is_accepted=True) | Q(is_booked=True),
            account=account,
            has_succeeded=True,
            overruled=False,
            created_at__range=(max(span.start, made_since or span.start), span.end),
            changed_at__lte=span.end - format_.booking_lag,
        )
        _open_where_absent(paid, Kind.REFUND)
        if format_.lists_returns:
            _open_where_absent(paid.filter(status=Status.FAILED), Kind.RETURN)


def end_found(account: str) -> None:
    for kind in (Kind.REFUND, Kind.RETURN):
        waiting = _missing_cases(kind).filter(account=account, closed_at=None)
        found = waiting.filter(_has_row(kind, "provider_refund__provider_id"))
        end_cases(found, why="A settlement report now shows it.")
        overruled = waiting.filter(provider_refund__overruled=True)
        end_cases(overruled, why="The desk no longer counts this refund as made.")


def end_uncovered(account: Account) -> None:
    """No row is missing from days whose report has been withdrawn."""
    lag = formats_of(account.provider)[0].booking_lag
    uncovered = missing_cases(account.name)
    for span in coverage(account.name, with_unfinished=True):
        uncovered = uncovered.exclude(
            provider_refund__created_at__range=(span.start, span.end),
            provider_refund__changed_at__lte=span.end - lag,
        )
    end_cases(uncovered, why="The report that covered its time was withdrawn.")


def _missing_cases(kind: Kind) -> QuerySet[Case]:
    return Case.objects.filter(kind=CaseKind.MISSING_FROM_REPORT, subject__endswith=f":{kind}")


def _has_row(kind: Kind, provider_id: str) -> Exists:
    rows = ReportRow.objects.filter(account=OuterRef("account"), kind=kind)
    return Exists(rows.filter(provider_id=OuterRef(provider_id)))


def _open_where_absent(due: QuerySet[ProviderRefund], kind: Kind) -> None:
    existing = _missing_cases(kind).filter(
        Q(closed_at=None) | Q(closed_by__isnull=False), provider_refund=OuterRef("pk")
    )
    absent = due.filter(~_has_row(kind, "provider_id"), ~Exists(existing))
    for pks in chunked(absent.values_list("pk", flat=True), COMMIT_CASES):
        commit(partial(_open_absent, pks=set(pks), kind=kind))


def _open_absent(unit: UnitOfWork, *, pks: set[UUID], kind: Kind) -> None:
    """A missing row proves nothing, so it only opens a case."""
    locked = lock_provider_refunds(unit, pk__in=pks)
    what = "going out" if kind == Kind.REFUND else "coming back"
    for row in (each for each in locked.values() if each.pk in pks):
        summary = (
            f"No settlement report shows {row.provider_id} of "
            f"{clock.local_date(row.created_at)} {what}, although they cover that time."
        )
        subject = f"{row.pk}:{kind}"
        cases.open_about(unit, CaseKind.MISSING_FROM_REPORT, row, subject=subject, summary=summary)
