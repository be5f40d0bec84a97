"""Who is owed and who was overpaid. Each read starts from the index of open balances."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, cast
from uuid import UUID

from django.db.models import (
    Count,
    Exists,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Sum,
    TextField,
    Value,
)
from django.db.models.functions import Abs, Coalesce, NullIf

from refunds.domain.cases import CaseKind
from refunds.domain.money import Money
from refunds.domain.states import UNRESOLVED, UNSENT
from refunds.models import Adjustment, Balance, Case, Refund
from refunds.queries.rows import any_of

AGES = {"Under 7 days": 0, "7 to 30 days": 7, "30 to 90 days": 30, "Over 90 days": 90}


@dataclass(frozen=True, slots=True)
class Total:
    """Of one side, in one currency."""

    is_overpaid: bool
    money: Money
    count: int
    oldest: datetime
    by_age: dict[str, Money]


def debt_of(path: str = "") -> Coalesce:
    """`Refund.debt` in SQL. `path` leads to the refund, as "refund__" does."""
    rest_of = NullIf(f"{path}rest_of", Value(""), output_field=TextField())
    return Coalesce(rest_of, f"{path}folded_reference", output_field=TextField())


def refunds_with_debt() -> QuerySet[Any]:
    refunds: QuerySet[Any] = Refund.objects.all()
    return cast("QuerySet[Any]", refunds.alias(debt=debt_of()))


def waiting_adjustments() -> QuerySet[Any]:
    waiting = Adjustment.objects.filter(confirmed_at=None, dismissed_at=None)
    return waiting.annotate(debt=debt_of("refund__"))


def open_balances(account: str = "") -> QuerySet[Balance]:
    """Oldest first."""
    balances = Balance.objects.exclude(outstanding_minor=0).order_by("open_since", "pk")
    return balances.filter(account=account) if account else balances


def totals(account: str, now: datetime) -> list[Total]:
    size = Abs("outstanding_minor")
    at_least = [
        Sum(size, filter=Q(open_since__lte=now - timedelta(days=days)) if days else None, default=0)
        for days in AGES.values()
    ]
    sides = open_balances(account).annotate(is_overpaid=Q(outstanding_minor__lt=0))
    found = (
        sides.values_list("is_overpaid", "currency")
        .annotate(Count("pk"), Min("open_since"), **{f"age{n}": s for n, s in enumerate(at_least)})
        .order_by("is_overpaid", "currency")
    )
    return [
        Total(
            is_overpaid,
            Money(int(older[0]), code),
            count,
            oldest,
            {age: Money(int(older[n] - [*older, 0][n + 1]), code) for n, age in enumerate(AGES)},
        )
        for is_overpaid, code, count, oldest, *older in found
    ]


def page(account: str, *, is_overpaid: bool, after: tuple[datetime, UUID] | None) -> QuerySet[Any]:
    """Each with what stands in the way of settling it, if anything does."""
    side = Q(outstanding_minor__lt=0) if is_overpaid else Q(outstanding_minor__gt=0)
    balances = open_balances(account).filter(side)
    if after:
        since, pk = after
        balances = balances.filter(open_since__gte=since).exclude(open_since=since, pk__lte=pk)
    ours = {"payment": OuterRef("payment"), "debt": OuterRef("folded_reference")}
    tries = refunds_with_debt().filter(**ours, state__in=[*UNSENT, *UNRESOLVED])
    cases = Case.objects.filter(**ours, closed_at=None)
    adjustments = Adjustment.objects.filter(
        refund=OuterRef("pk"), confirmed_at=None, dismissed_at=None
    )
    family = refunds_with_debt().filter(
        Q(folded_reference=OuterRef("folded_reference")) | Q(payment=OuterRef("payment")),
        debt=OuterRef("folded_reference"),
        has_adjustments=True,
    )
    return balances.select_related("refund", "payment").annotate(
        under_way=tries.order_by("-pk").values("state")[:1],
        is_held=any_of(tries.exclude(hold="")),
        has_mismatch=any_of(cases.filter(kind=CaseKind.MISMATCH)),
        has_proposal=any_of(cases.exclude(closed_by=None)),
        has_adjustment=any_of(family.filter(Exists(adjustments))),
    )
