"""The overview's charts."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any
from urllib.parse import urlencode

from django.db.models import Count, Q, Sum

from reconciliation.close.period import Period
from reconciliation.sums import adding, stored
from reconciliation.sums.adding import Row
from refunds import clock
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.states import State, spoken
from refunds.models import User
from refunds.queries import groups, owed
from refunds.queries.outside import outside_refunds

Filters = dict[str, str]  # Of the list of refunds.


@dataclass(frozen=True, slots=True)
class Figure:
    label: str
    money: Money | None
    count: int | None
    filters: Filters
    out_of: int = 0  # Set where the figure is a share.
    is_outside: bool = False  # Then the filters are those of the list of outside refunds.

    @property
    def query(self) -> str:
        return urlencode({name: value for name, value in self.filters.items() if value})

    @property
    def size(self) -> int:
        return abs(self.money.minor) if self.money else self.count or 0

    @property
    def share(self) -> str:
        percent = 100 * (self.count or 0) / self.out_of
        return "under 0.1%" if 0 < percent < 0.1 else f"{percent:.1f}%"


@dataclass(frozen=True, slots=True)
class Chart:
    title: str
    figures: list[Figure]
    note: str = ""

    def series(self) -> Iterator[tuple[str, list[tuple[Figure, str]]]]:
        """Each currency has its own scale. A figure comes with its bar's width."""
        by_currency = defaultdict(list)
        for figure in self.figures:
            by_currency[figure.money.currency if figure.money else ""].append(figure)
        for currency, figures in sorted(by_currency.items()):
            full = max(each.out_of or each.size for each in figures) or 1
            yield currency, [(each, f"{100 * each.size / full:.1f}%") for each in figures]


def charts(period: Period, account: str = "") -> list[Chart]:
    """The first is the total in each currency."""
    by = _grouped(period, account)
    scope = _days(period) | {"account": account}

    def refunded(grouping: str, describe: Callable[[Any], tuple[str, Filters]]) -> list[Figure]:
        figures = []
        for (key, currency), (count, minor) in sorted(adding.total(by[grouping]).items()):
            label, filters = describe(key)
            filters = scope | {"state": State.SUCCEEDED, "currency": currency} | filters
            figures.append(Figure(label, Money(minor, currency), count, filters))
        return figures if grouping == "month" else sorted(figures, key=lambda each: -each.size)

    def month(first_day: str) -> tuple[str, Filters]:
        whole = Period.month_of(date.fromisoformat(first_day))
        part = Period(max(whole.first_day, period.first_day), min(whole.last_day, period.last_day))
        return f"{whole.first_day:%b %Y}{'' if part == whole else ', in part'}", _days(part)

    def reason(code: str) -> tuple[str, Filters]:
        label = spoken(code).capitalize() or "No reason code"
        return label, {"reason_code": code or groups.NO_CODE}

    totals = refunded("currency", lambda code: (code, {}))
    paid = sum(each.count or 0 for each in totals)
    return [
        Chart("Refunded", sorted(totals, key=lambda each: each.label)),
        Chart("By month requested", refunded("month", month)),
        Chart("By account", refunded("account", lambda name: (name, {"account": name}))),
        Chart("By reason", refunded("reason", reason)),
        Chart("By requester", refunded("requester", lambda name: (name, {"requester": name}))),
        _outside(period, account, scope),
        _outcomes(_counts(by["outcome"]), paid, scope),
        _waits(_counts(by["wait"]), paid, scope),
        *_balances(account),
        _costs(by["cost"], scope),
    ]


def _days(period: Period) -> Filters:
    return {"created_from": str(period.first_day), "created_to": str(period.last_day)}


def _grouped(period: Period, account: str) -> dict[str, list[Row]]:
    """For each way of grouping refunds, rows of group, currency, count and minor units."""
    by: dict[str, list[Row]] = defaultdict(list)
    found = stored.read(stored.REFUNDS, period, account)
    for (name, currency, grouping, group), sums in found.items():
        by[grouping].append((group, currency, *sums))
        if grouping == "month":  # Each paid refund is in one.
            by["account"].append((name, currency, *sums))
            by["currency"].append((currency, currency, *sums))
    people = User.objects.in_bulk({pk for pk, *_ in by["user"]})
    by["requester"] = [*by["address"], *((people[pk].username, *rest) for pk, *rest in by["user"])]
    return by


def _counts(rows: list[Row]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group, _, count, _ in rows:
        counts[group] += count
    return counts


def _outside(period: Period, account: str, scope: Filters) -> Chart:
    made = outside_refunds().filter(
        Q(account=account) if account else Q(), status=Status.SUCCEEDED, **period.of("created_at")
    )
    sums = made.values_list("account", "currency").annotate(Count("pk"), Sum("amount_minor"))
    figures = []
    for name, code, count, minor in sums.order_by("account"):
        filters = scope | {"status": Status.SUCCEEDED, "account": name, "currency": code}
        figures.append(Figure(name, Money(int(minor), code), count, filters, is_outside=True))
    note = "Made at the provider on these days, without the desk. No other chart counts them."
    return Chart("Outside refunds, by account", figures, note)


def _outcomes(failed: Counter[str], paid: int, scope: Filters) -> Chart:
    ended = paid + failed.total()
    figures = [
        Figure(label, None, failed[name], scope | {"outcome": name}, ended)
        for name, (label, _) in (groups.OUTCOMES.items() if ended else ())
    ]
    return Chart("Failed or came back", figures, "Of the tries that are now refunded or failed.")


def _waits(counts: Counter[str], paid: int, scope: Filters) -> Chart:
    figures = [
        Figure(label, None, counts[label], scope | {"wait": label}, paid)
        for label in (groups.WAITS if paid else ())
    ]
    note = "Until the desk learned of the payment. A replacement counts from its own request."
    return Chart("Time from request to payment", figures, note)


def _balances(account: str) -> Iterator[Chart]:
    totals = owed.totals(account, clock.now())
    for side in ("owed", "overpaid"):
        figures = [
            Figure(age, money, None, {"account": account, side: age, "currency": money.currency})
            for total in totals
            if total.is_overpaid == (side == "overpaid")
            for age, money in total.by_age.items()
        ]
        yield Chart(f"{side.capitalize()}, by age", figures, "As of now, whatever the dates above.")


def _costs(rows: list[Row], scope: Filters) -> Chart:
    sums = sorted(adding.total(rows).items())
    figures = [
        Figure(label, Money(minor, code), None, scope | {"cost": name, "cost_currency": code})
        for name, label in groups.COSTS.items()
        for (cost, code), (_, minor) in sums
        if cost == name and minor
    ]
    note = (
        "From the settlement data so far. Converted refunds are what the provider took for them. "
        "One that came back at another rate leaves a loss, or below zero a gain."
    )
    return Chart("Fees and exchange", figures, note)
