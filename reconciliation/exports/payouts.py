"""Refunds by the payout that they were taken from, to explain a bank deposit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from django.db.models import Count, Max, Min, Q, QuerySet, Sum

from reconciliation.close.period import Period
from reconciliation.models import ReportRow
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


def payouts(period: Period, account: str = "") -> list[Payout]:
    groups = _rows(period, account).values_list("account", "payout", "settled_currency")
    sums: Iterable[Any] = groups.annotate(
        first=Min("happened_at"),
        last=Max("happened_at"),
        refunds=Count("pk", filter=Q(kind=Kind.REFUND)),
        returns=Count("pk", filter=~Q(kind=Kind.REFUND)),
        minor=Sum("settled_minor"),
    ).order_by("-last")
    day = clock.local_date
    return [
        Payout(owner, name, day(first), day(last), refunds, returns, Money(int(minor), currency))
        for owner, name, currency, first, last, refunds, returns, minor in sums
    ]


def rows(period: Period, account: str = "", payout: str | None = None) -> Iterator[list[Cell]]:
    found = _rows(period, account).order_by("account", "payout", "happened_at")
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


def _rows(period: Period, account: str) -> QuerySet[ReportRow]:
    """A payout is shown whole, also where some of its rows are outside the period."""
    kinds = (Kind.REFUND, Kind.RETURN, Kind.NOT_CLEARED)
    moved = ReportRow.objects.filter(kind__in=kinds, settled_minor__isnull=False)
    moved = moved.filter(account=account) if account else moved
    within = Q(**period.of("happened_at"))
    named = moved.filter(within).exclude(payout="").values_list("payout", flat=True).distinct()
    # As a list: PostgreSQL would go through a large subquery again for each row.
    return moved.filter(within | Q(payout__in=list(named)))
