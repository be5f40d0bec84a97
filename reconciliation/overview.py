"""The overview's figures. One pass over a period's refunds gives all that is said of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import urlencode

from django.contrib.postgres.fields import ArrayField
from django.db.models import Count, DateTimeField, DurationField, Func, IntegerField, Q, Sum, Value

from reconciliation.close.period import Period
from refunds import clock
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.states import State, spoken
from refunds.models import Account, Refund, User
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
    months = [Period.month_of(period.first_day)]
    while months[-1].last_day < period.last_day:
        months.append(months[-1].month_after)
    rows = _count(period, account, months)
    paid = [row for row in rows if row.state == State.SUCCEEDED]
    people = User.objects.in_bulk({row.requester for row in paid})
    scope = _days(period) | {"account": account}

    def refunded(field: str, describe: Callable[[Any], tuple[str, Filters]]) -> list[Figure]:
        sums: dict[tuple[Any, str], list[int]] = defaultdict(lambda: [0, 0])
        for row in paid:
            key = getattr(row, field)
            if field == "requester":
                key = row.address or people[key].username
            total = sums[key, row.currency]
            total[0] += int(row.minor)
            total[1] += row.number
        figures = []
        for (key, currency), (minor, count) in sorted(sums.items()):
            label, filters = describe(key)
            filters = scope | {"state": State.SUCCEEDED, "currency": currency} | filters
            figures.append(Figure(label, Money(minor, currency), count, filters))
        return figures if field == "month" else sorted(figures, key=lambda each: -each.size)

    def month(number: int) -> tuple[str, Filters]:
        whole = months[number - 1]
        part = Period(max(whole.first_day, period.first_day), min(whole.last_day, period.last_day))
        return f"{whole.first_day:%b %Y}{'' if part == whole else ', in part'}", _days(part)

    def reason(code: str) -> tuple[str, Filters]:
        label = spoken(code).capitalize() or "No reason code"
        return label, {"reason_code": code or groups.NO_CODE}

    totals = refunded("currency", lambda code: (code, {}))
    return [
        Chart("Refunded", sorted(totals, key=lambda each: each.label)),
        Chart("By month requested", refunded("month", month)),
        Chart("By account", refunded("account", lambda name: (name, {"account": name}))),
        Chart("By reason", refunded("reason_code", reason)),
        Chart("By requester", refunded("requester", lambda name: (name, {"requester": name}))),
        _outside(period, account, scope),
        _outcomes(rows, scope),
        _waits(paid, scope),
        *_balances(account),
        _costs(period, account, scope),
    ]


def _days(period: Period) -> Filters:
    return {"created_from": str(period.first_day), "created_to": str(period.last_day)}


def _count(period: Period, account: str, months: list[Period]) -> list[Any]:
    refunds: Any = Refund.objects.filter(
        Q(account=account) if account else Q(),
        state__in=[State.SUCCEEDED, State.FAILED],
        **period.of("created_at"),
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
    grouped = refunds.annotate(**keys).values(*fields)
    summed = grouped.annotate(number=Count("*"), minor=Sum("amount_minor"))
    return list(summed.values_list(*fields, "number", "minor", named=True))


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


def _outcomes(rows: list[Any], scope: Filters) -> Chart:
    ended, figures = sum(row.number for row in rows), []
    failed = [row for row in rows if row.state == State.FAILED]
    for name, (label, _) in groups.OUTCOMES.items() if ended else ():
        count = sum(row.number for row in failed if row.has_succeeded == (name == "came_back"))
        figures.append(Figure(label, None, count, scope | {"outcome": name}, ended))
    return Chart("Failed or came back", figures, "Of the tries that are now refunded or failed.")


def _waits(paid: list[Any], scope: Filters) -> Chart:
    total, figures = sum(row.number for row in paid), []
    for number, label in enumerate(groups.WAITS if paid else ()):
        count = sum(row.number for row in paid if row.wait == number)
        figures.append(Figure(label, None, count, scope | {"wait": label}, total))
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


def _costs(period: Period, account: str, scope: Filters) -> Chart:
    within = Q(
        # These two let the journal's index pass over earlier months.
        account__in=[account] if account else list(Account.objects.values_list("pk", flat=True)),
        posted_on__gte=period.first_day - timedelta(days=1),
        **period.of("refund__created_at"),
    )
    figures = []
    for name, label in groups.COSTS.items():
        sums = groups.cost_entries(name).filter(within).values_list("currency")
        for code, minor in sums.annotate(minor=groups.TAKEN).exclude(minor=0):
            filters = scope | {"cost": name, "cost_currency": code}
            figures.append(Figure(label, Money(int(minor), code), None, filters))
    note = (
        "From the settlement data so far. Converted refunds are what the provider took for them. "
        "One that came back at another rate leaves a loss, or below zero a gain."
    )
    return Chart("Fees and exchange", figures, note)
