"""Reads the stored sums, keeps them current, and checks them against the records."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from django.db import connection, transaction
from django.db.models import F, Min, Q, QuerySet

from reconciliation.close.period import EARLIEST, Period
from reconciliation.models import ReportRow
from reconciliation.sums import adding
from reconciliation.sums.adding import Row, Sums
from refunds import clock
from refunds.models import JournalEntry, PeriodSums, Refund, UnsummedChange

SUMS_LOCK = int.from_bytes(b"sums")


@dataclass(frozen=True, slots=True)
class Kind:
    name: str
    add_up: Callable[[Period], Iterable[Row]]
    changed: str  # Its column in `UnsummedChange`.


REFUNDS = Kind("refunds", adding.refunds, "requested_at")
ENTRIES = Kind("journal entries", adding.entries, "posted_on")
PAYOUTS = Kind("payouts", adding.payouts, "reported_at")
KINDS = (REFUNDS, ENTRIES, PAYOUTS)


def read(kind: Kind, period: Period, account: str = "") -> Sums:
    """From whole months, then from days, and from the records where neither is current."""
    rows: list[Row] = []
    current, gaps = _current(kind), [period]
    is_day = Q(last_day=F("first_day"))
    for stored in (current.exclude(is_day), current.filter(is_day)):
        within = [Q(first_day__range=gap.ends, last_day__lte=gap.last_day) for gap in gaps]
        found = list(stored.filter(_any(within)))
        rows += (row for each in found for row in each.rows)
        covered = [Period(each.first_day, each.last_day) for each in found]
        gaps = [rest for gap in gaps for rest in gap.without(covered)]
    rows += (row for gap in gaps for row in kind.add_up(gap))
    return adding.total(row for row in rows if account in ("", row[0]))


def refresh(*, time_box: timedelta, since: date = EARLIEST) -> None:
    """Drops the sums that are out of date, and stores those that are missing, newest first."""
    give_up_at = time.monotonic() + time_box.total_seconds()
    _drop_outdated()
    for kind, period in _missing(since):
        with _alone():
            rows = [[*key, *sums] for key, sums in read(kind, period).items()]
            sums = PeriodSums(
                kind=kind.name,
                first_day=period.first_day,
                last_day=period.last_day,
                time_zone=str(clock.zone()),
                rows=rows,
            )
            PeriodSums.objects.bulk_create([sums], ignore_conflicts=True)
        if time.monotonic() > give_up_at:
            return


def find_wrong() -> Iterator[str]:
    """A sentence for each. The caller holds one snapshot."""
    for kind in KINDS:
        for each in _current(kind).order_by("first_day", "last_day").iterator(chunk_size=100):
            period = Period(each.first_day, each.last_day)
            if adding.total(each.rows) != adding.total(kind.add_up(period)):
                days = f"{period.first_day} to {period.last_day}"
                yield f"the stored sums of {kind.name} from {days} differ from the records"


def _current(kind: Kind) -> QuerySet[PeriodSums]:
    """The changes are read first. One that `refresh` has removed by then took its sums along."""
    changes = UnsummedChange.objects.values_list(kind.changed, flat=True).distinct()
    stored = PeriodSums.objects.filter(kind=kind.name, time_zone=str(clock.zone()))
    return stored.exclude(_holding(changes))


def _drop_outdated() -> None:
    """A change that commits meanwhile keeps its row, and outdates whatever is stored next."""
    with _alone(), connection.cursor() as cursor:
        cursor.execute(
            "WITH taken AS (DELETE FROM refunds_unsummedchange RETURNING *)"
            f" SELECT DISTINCT {', '.join(kind.changed for kind in KINDS)} FROM taken"
        )
        taken = cursor.fetchall()
        for column, kind in enumerate(KINDS):
            changes = (row[column] for row in taken)
            PeriodSums.objects.filter(_holding(changes), kind=kind.name).delete()
        PeriodSums.objects.exclude(time_zone=str(clock.zone())).delete()


def _missing(since: date) -> Iterator[tuple[Kind, Period]]:
    """From the first record until today. A month follows its days, and is added up from them."""
    today = clock.local_date(clock.now())
    times = (
        Refund.objects.aggregate(first=Min("created_at"))["first"],
        ReportRow.objects.aggregate(first=Min("happened_at"))["first"],
    )
    posted = JournalEntry.objects.aggregate(first=Min("posted_on"))["first"]
    first = min(posted or today, *(clock.local_date(each) if each else today for each in times))
    stored = set(PeriodSums.objects.values_list("kind", "first_day", "last_day"))
    for month in reversed(Period(max(first, since), today).months):
        periods = [Period(day, day) for day in reversed(month.days) if day <= today]
        for period in [*periods, month] if month.last_day < today else periods:
            yield from ((kind, period) for kind in KINDS if (kind.name, *period.ends) not in stored)


def _holding(changes: Iterable[Any]) -> Q:
    """The days and months in which these times or dates lie."""
    days = {each if type(each) is date else clock.local_date(each) for each in changes if each}
    months = {day.replace(day=1) for day in days}
    return Q(first_day__in=days) | Q(first_day__in=months, last_day__gt=F("first_day"))


def _any(conditions: list[Q]) -> Q:
    return Q(Q(pk__in=[]), *conditions, _connector=Q.OR)


@contextmanager
def _alone() -> Iterator[None]:
    """So that nobody drops a change between our reading the records and storing their sums."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [SUMS_LOCK])
        yield
