"""Adds up the records of a period. Stored sums come from here too.

A change to what these functions give needs a migration that deletes every `PeriodSums`.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import Count, DateTimeField, DurationField, Func, IntegerField, Sum, Value
from django.db.models.functions import TruncDate

from reconciliation.close.period import Period
from reconciliation.models import ReportRow
from refunds import clock
from refunds.domain.states import State
from refunds.models import JournalEntry, Refund
from refunds.queries import groups

Row = Sequence[Any]  # A key's parts, then a count and minor units.
Sums = dict[tuple[Any, ...], tuple[int, int]]


def total(rows: Iterable[Row]) -> Sums:
    sums: Sums = {}
    for *parts, count, minor in rows:
        so_far = sums.get(key := tuple(parts), (0, 0))
        sums[key] = so_far[0] + count, so_far[1] + int(minor)
    return sums


def entries(period: Period) -> Iterable[Row]:
    """By account, currency, and the ledger accounts debited and credited."""
    posted = JournalEntry.objects.filter(posted_on__range=(period.first_day, period.last_day))
    sides = posted.values_list("account", "currency", "debit_account", "credit_account")
    return sides.annotate(count=Count("*"), minor=Sum("amount_minor"))


def payouts(period: Period) -> Iterator[Row]:
    """What was deducted, by account, currency, payout, kind of row, and day."""
    rows: Any = ReportRow.objects.settled().filter(**period.of("happened_at"))
    day = TruncDate("happened_at", tzinfo=clock.zone())
    keys = rows.annotate(day=day).values_list(
        "account", "settled_currency", "payout", "kind", "day"
    )
    for *key, on, count, minor in keys.annotate(count=Count("*"), minor=Sum("settled_minor")):
        yield *key, str(on), count, minor


def refunds(period: Period) -> Iterator[Row]:
    """Those requested in it, by account, currency, what they are grouped by, and the group."""
    months, waits = period.months, list(groups.WAITS)
    for row in _ended(period, months):
        if row.state == State.FAILED:
            of = {"outcome": "came_back" if row.has_succeeded else "failed"}
        else:
            of = {"month": str(months[row.month - 1].first_day), "reason": row.reason_code}
            of |= {"address": row.address} if row.address else {"user": row.requester}
            of |= {"wait": waits[row.wait]}
        for by, group in of.items():
            yield row.account, row.currency, by, group, row.number, row.minor
    costs = groups.cost_entries().filter(**period.of("refund__created_at"))
    sums = costs.values_list("account", "currency", "cost").annotate(n=Count("*"), sum=groups.TAKEN)
    for account, currency, name, count, minor in sums:
        yield account, currency, "cost", name, count, minor


def _ended(period: Period, months: list[Period]) -> Any:
    ended: Any = Refund.objects.filter(
        state__in=[State.SUCCEEDED, State.FAILED], **period.of("created_at")
    )
    # The first wait has no lower bound: after a clock step, one can be negative.
    waits = Value(list(groups.WAITS.values())[1:], ArrayField(DurationField()))
    starts = Value([month.start for month in months], ArrayField(DateTimeField()))
    keys = {
        "month": Func("created_at", starts, function="width_bucket", output_field=IntegerField()),
        "wait": Func(groups.WAIT, waits, function="width_bucket", output_field=IntegerField()),
        "requester": groups.REQUESTER,
        "address": groups.REQUESTER_ADDRESS,
    }
    fields = (*keys, "account", "reason_code", "currency", "state", "has_succeeded")
    grouped = ended.annotate(**keys).values(*fields)
    summed = grouped.annotate(number=Count("*"), minor=Sum("amount_minor"))
    return summed.values_list(*fields, "number", "minor", named=True)
