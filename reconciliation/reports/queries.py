"""What the imported reports say: the time they cover, and how their rows fared."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import starmap
from typing import Any

from django.db.models import Count, F, Q, QuerySet, Value
from django.db.models.functions import Least

from reconciliation.models.fetches import ReportFetch
from reconciliation.models.reports import Report, ReportLine, ReportState, RowOutcome
from refunds import clock
from refunds.domain.cases import CaseKind
from refunds.domain.money import Money
from refunds.models import Account, Case
from refunds.providers.registry import adapter_class
from refunds.spreadsheets.writing import Cell

FETCHED_PERIOD = "Fetched, "  # How the name of such a report begins.
_DAY = timedelta(days=1)
_TOUCHING = timedelta(seconds=1)


@dataclass(frozen=True, slots=True)
class Span:
    start: datetime
    end: datetime

    @property
    def first_day(self) -> date:
        return clock.local_date(self.start)

    @property
    def last_day(self) -> date:
        return clock.local_date(self.end)


@dataclass(frozen=True, slots=True)
class Tally:
    """Every row of a file is in exactly one of these."""

    matched: int = 0
    unmatched: int = 0
    waiting: int = 0
    not_refunds: int = 0


def coverage(account: str, *, with_unfinished: bool = False) -> list[Span]:
    """Oldest first. Reports join up unless a whole day lies between them."""
    reports = _stored(account) if with_unfinished else _stored(account).exclude(finished_at=None)
    periods = reports.values_list("starts_at", Least("ends_at", "created_at"))
    return _join([*periods, *_between_batches(account, reports)], by_day=True)


def unbroken_coverage(account: str) -> list[Span]:
    """Only reports that show markers and leave no second between them, up to their import."""
    reports = _stored(account).filter(has_markers=True)
    return _join(reports.values_list("starts_at", Least("ends_at", "created_at")), by_day=False)


def uncovered_days(account: str, first: date, last: date) -> list[date]:
    """A report does not cover the day that it came in, since that day was not over."""
    reports = _stored(account).filter(state=ReportState.IMPORTED)
    timed = Q(file_name__startswith=FETCHED_PERIOD, uploaded_by=None)
    dated = reports.exclude(timed).values_list("starts_at", "ends_at", "created_at")
    spans = [
        (clock.local_date(start), min(clock.local_date(end), clock.local_date(came) - _DAY))
        for start, end, came in dated
        if start and end
    ]
    for start, end in _between_batches(account, reports):
        spans.append((clock.local_date(start) + _DAY, clock.local_date(end) - _DAY))
    # A fetch begins and ends at any hour, so only the days that fetches hold whole count.
    for span in _join(reports.filter(timed).values_list("starts_at", "ends_at"), by_day=False):
        before, after = span.start - _TOUCHING, span.end + _TOUCHING
        spans.append((clock.local_date(before) + _DAY, clock.local_date(after) - _DAY))
    days = (first + timedelta(days=n) for n in range((last - first).days + 1))
    return [day for day in days if not any(start <= day <= end for start, end in spans)]


def tally(report: Report) -> Tally:
    """As of now: a row that came to agree after the import counts as matched."""
    # Each half of this has an index, so the many matched rows are not read.
    others = report.lines.filter(Q(row__case__isnull=False) | Q(row__outcome=RowOutcome.WAITING))
    counts = dict(others.values_list("row__outcome").annotate(Count("pk")))
    counts[RowOutcome.MATCHED] = report.refund_rows - sum(counts.values())
    return Tally(**counts, not_refunds=report.rows_read - report.refund_rows)


def lines_of(report: Report) -> QuerySet[ReportLine]:
    lines = report.lines.order_by("number")
    return lines.select_related("row__case", "row__provider_refund__refund")


def exported_rows(report: Report) -> Iterator[list[Cell]]:
    columns = ("number", "happened_at", "label", "row__provider_id", "payment_reference")
    fate = Value(ReportState.WITHDRAWN.value) if report.withdrawn_at else F("row__outcome")
    lines = lines_of(report).values_list(
        *columns, "amount_minor", "currency", fate, "row__provider_refund__refund__reference"
    )
    for number, at, *names, minor, currency, outcome, reference in lines.iterator():
        amount = Money(minor, currency).major
        yield [number, clock.local_date(at), *names, amount, currency, outcome, reference]


def missing_cases(account: str) -> QuerySet[Case]:
    return Case.objects.filter(account=account, kind=CaseKind.MISSING_FROM_REPORT, closed_at=None)


def _stored(account: str) -> QuerySet[Report]:
    states = (ReportState.MATCHING, ReportState.IMPORTED)
    return Report.objects.filter(account=account, state__in=states)


def _between_batches(account: str, reports: QuerySet[Report]) -> list[tuple[Any, Any]]:
    """A batch holds all that has moved since the one before, so the time between had no row."""
    provider = Account.objects.values_list("provider", flat=True).get(pk=account)
    fetched = ReportFetch.objects.filter(account=account).exclude(fetched_to=None)
    whole = reports.filter(file_name__in=fetched.values("file_name"), uploaded_by=None)
    batches = {report.file_name: report for report in whole.order_by("pk")}
    stored = Report.objects.filter(account=account).values("file_name")
    empty = set(fetched.exclude(file_name__in=stored).values_list("file_name", flat=True)) - {""}
    beside = adapter_class(provider).file_beside
    gaps: list[tuple[Any, Any]] = []
    for name, report in batches.items():
        following = beside(name, 1)
        while following in empty:
            following = beside(following, 1)
        if following in batches:
            gaps.append((report.ends_at, batches[following].starts_at))
    return [(start, end) for start, end in gaps if start < end]


def _join(periods: Iterable[tuple[Any, Any]], *, by_day: bool) -> list[Span]:
    spans: list[Span] = []
    for span in starmap(Span, sorted(periods)):
        if spans and (
            (span.first_day - spans[-1].last_day).days <= 1
            if by_day
            else span.start - spans[-1].end <= _TOUCHING
        ):
            spans[-1] = Span(spans[-1].start, max(spans[-1].end, span.end))
        else:
            spans.append(span)
    return spans
