"""Refunds by the payout that they were taken from, to explain a bank deposit."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from operator import attrgetter
from typing import Any, NamedTuple

from django.db.models import Q
from more_itertools import map_reduce

from reconciliation.close.period import EARLIEST, LATEST, Period
from reconciliation.models import ReportRow
from reconciliation.sums import stored
from refunds import clock
from refunds.domain.money import Money
from refunds.providers.reports import Kind
from refunds.spreadsheets.writing import Cell

HEADER = [
    *("account", "payout", "date", "kind", "reference", "provider_refund_id", "amount", "currency"),
    *("deducted", "deducted_currency", "fee", "fee_currency"),
]


@dataclass(frozen=True, slots=True)
class Payout:
    account: str
    name: str  # Empty: the rows that no payout is known for.
    first_day: date
    last_day: date
    refunds: int
    returns: int
    deducted: Money  # With fees, less what came back.


class _Part(NamedTuple):
    day: date
    is_refund: bool
    rows: int
    minor: int


def payouts(period: Period, account: str = "") -> list[Payout]:
    """Latest first. A payout is shown whole, also where some of its rows are outside the period."""
    parts = defaultdict(list)
    sums = stored.read(stored.PAYOUTS, Period(EARLIEST, LATEST), account)
    for (owner, currency, name, kind, day), (count, minor) in sums.items():
        part = _Part(date.fromisoformat(day), kind == Kind.REFUND, count, minor)
        if name or part.day in period:
            parts[owner, name, currency].append(part)
    shown = {key[:2] for key, own in parts.items() if any(part.day in period for part in own)}
    found = [
        Payout(
            account=owner,
            name=name,
            first_day=min(part.day for part in own),
            last_day=max(part.day for part in own),
            refunds=sum(part.rows for part in own if part.is_refund),
            returns=sum(part.rows for part in own if not part.is_refund),
            deducted=Money(sum(part.minor for part in own), currency),
        )
        for (owner, name, currency), own in sorted(parts.items())
        if (owner, name) in shown
    ]
    return sorted(found, key=lambda each: each.last_day, reverse=True)


def rows(period: Period, account: str = "", payout: str | None = None) -> Iterator[list[Cell]]:
    """Those of `payouts`. Two accounts can each have a payout of one name, such as batch 7."""
    named = (each for each in payouts(period, account) if each.name)
    wanted = Q(**period.of("happened_at"))
    for owner, names in map_reduce(named, attrgetter("account"), attrgetter("name")).items():
        wanted |= Q(account=owner, payout__in=names)
    found = ReportRow.objects.settled().filter(wanted).order_by("account", "payout", "happened_at")
    found = found.filter(account=account) if account else found
    found = found if payout is None else found.filter(payout=payout)
    columns: Any = found.values_list(
        *("account", "payout", "happened_at", "kind", "provider_refund__refund__reference"),
        *("provider_id", "amount_minor", "currency", "settled_minor", "settled_currency"),
        *("fee_minor", "fee_currency"),
        named=True,
    )
    for row in columns.iterator():
        fee = None if row.fee_minor is None else Money(row.fee_minor, row.fee_currency).major
        yield [
            *(row.account, row.payout, clock.local_date(row.happened_at), row.kind),
            *(row.provider_refund__refund__reference or "", row.provider_id),
            *(Money(row.amount_minor, row.currency).major, row.currency),
            *(Money(row.settled_minor, row.settled_currency).major, row.settled_currency),
            *(fee, row.fee_currency),
        ]
