"""The figures above the review queue: how much its cases are about, and how old they are."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import models
from django.db.models import Count, Min, QuerySet, Sum, When
from django.db.models.functions import Cast

from refunds.domain.money import Money
from refunds.domain.risk import OpenCase, at_risk
from refunds.models import Case

AGE_BANDS = {
    "< 1 h": timedelta(0),
    "1–24 h": timedelta(hours=1),  # noqa: RUF001
    "1–3 d": timedelta(days=1),  # noqa: RUF001
    "3–7 d": timedelta(days=3),  # noqa: RUF001
    "> 7 d": timedelta(days=7),
}


@dataclass(frozen=True, slots=True)
class Risk:
    totals: list[Money]
    cases: int
    oldest: datetime | None
    by_age: dict[str, int]


def risk_of(cases: QuerySet[Case], now: datetime) -> Risk:
    """PostgreSQL adds up the cases that have money of their own, and `at_risk` the few others."""
    cases = cases.filter(closed_at=None)
    labels, ages = list(AGE_BANDS), list(enumerate(AGE_BANDS.values()))
    older = (When(opened_at__lte=now - age, then=number) for number, age in reversed(ages))
    groups = cases.values_list(models.Case(*older, default=0), "currency").annotate(
        count=Count("*"), minor=Sum("own_risk_minor", default=0), oldest=Min("opened_at")
    )
    by_age, times = dict.fromkeys(AGE_BANDS, 0), []
    totals = Counter({money.currency: money.minor for money in _shared(cases)})
    for band, currency, count, minor, oldest in groups:
        by_age[labels[band]] += count
        totals[currency] += int(minor)
        times.append(oldest)
    return Risk(
        totals=[Money(minor, currency) for currency, minor in sorted(totals.items()) if minor],
        cases=sum(by_age.values()),
        oldest=min(times, default=None),
        by_age=by_age,
    )


def _shared(cases: QuerySet[Case]) -> list[Money]:
    """Ids come as text, which is much quicker to read."""
    pk, *ids = (Cast(name, models.TextField()) for name in ("pk", "payment", "provider_refund"))
    rows = cases.filter(own_risk_minor=None, amount_minor__isnull=False).values_list(
        pk, "kind", "amount_minor", "currency", *ids, "debt", "outstanding_minor", "is_live"
    )
    return at_risk(map(OpenCase._make, rows))
