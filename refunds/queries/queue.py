"""The review queue. Its cost follows what is open, never how many refunds there have been."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models import (
    Count,
    Exists,
    ExpressionWrapper,
    F,
    Min,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    Value,
    When,
)
from django.db.models.functions import Cast, Least, RowNumber
from django.db.models.lookups import Exact, GreaterThan

from refunds import configuration
from refunds.clients import capabilities_of
from refunds.domain.cases import ABOUT_BALANCE, AWAITING_PROVIDER, STILL_OWED, CaseKind, Step
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.risk import OpenCase, at_risk
from refunds.domain.sending import replay_window
from refunds.domain.states import LIVE, State
from refunds.models import Adjustment, Attempt, Balance, Case, CaseNote, ProviderRefund, Refund
from refunds.queries.findings import waiting_findings, waiting_retractions
from refunds.queries.owed import debt_of, debt_of_case, refunds_with_debt, waiting_adjustments
from refunds.queries.stopped_accounts import stopped_accounts

MAX_COUNTED = 1000  # Of refunds with no case: a large batch is not counted to its end.
AGE_BANDS = {
    "< 1 h": timedelta(0),
    "1–24 h": timedelta(hours=1),  # noqa: RUF001
    "1–3 d": timedelta(days=1),  # noqa: RUF001
    "3–7 d": timedelta(days=3),  # noqa: RUF001
    "> 7 d": timedelta(days=7),
}


@dataclass(frozen=True, slots=True)
class Filters:
    account: str = ""
    kind: str = ""
    owner: int | None = None
    unowned: bool = False


@dataclass(frozen=True, slots=True)
class Row:
    case: Case | None
    refund: Refund | None
    note: str = ""  # The case's newest.
    adjustments: Sequence[Adjustment] = ()  # Those that wait, in the step that confirms them.


@dataclass(frozen=True, slots=True)
class Risk:
    totals: list[Money]
    cases: int
    oldest: datetime | None
    by_age: dict[str, int]


def count_by_step(filters: Filters, now: datetime) -> Counter[str]:
    counted = open_cases(filters, now).values_list("step").annotate(Count("pk"))
    counts = Counter(dict(counted))
    steps = [
        refunds.annotate(step=Value(str(step))).values_list("step", flat=True)[:MAX_COUNTED]
        for step, refunds in _without_a_case(filters).items()
    ]
    if steps:
        counts.update(steps[0].union(*steps[1:], all=True))
    return counts


def rows_by_step(
    filters: Filters, now: datetime, *, steps: list[str], limit: int, skip: int = 0
) -> dict[str, list[Row]]:
    """Oldest first in each step."""
    place = models.Window(RowNumber(), partition_by="step", order_by="pk")
    ranked = open_cases(filters, now).filter(step__in=steps).annotate(place=place)
    step_of = dict(ranked.filter(place__gt=skip, place__lte=skip + limit).values_list("pk", "step"))
    rows: dict[str, list[Row]] = defaultdict(list)
    for row in _case_rows(Case.objects.filter(pk__in=step_of).order_by("pk")):
        rows[step_of[row.case.pk] if row.case else ""].append(row)
    for step, refunds in _without_a_case(filters).items():
        if step in steps:
            page = refunds.select_related("payment", "account")[skip : skip + limit]
            rows[step] += [Row(None, refund) for refund in page]
    if waiting := rows.get(Step.CONFIRM_ADJUSTMENT):
        rows[Step.CONFIRM_ADJUSTMENT] = _with_adjustments(waiting)
    return rows


def _with_adjustments(rows: list[Row]) -> list[Row]:
    debts = [row.refund.debt if row.refund else "" for row in rows]
    found = waiting_adjustments().filter(debt__in=debts).select_related("recorded_by")
    by_debt = defaultdict(list)
    for adjustment in found.order_by("pk"):
        by_debt[adjustment.debt].append(adjustment)
    return [replace(row, adjustments=by_debt[debt]) for row, debt in zip(rows, debts, strict=True)]


def closed_rows(filters: Filters, *, limit: int, skip: int = 0) -> list[Row]:
    closed = _cases(filters).filter(closed_at__isnull=False).order_by("-closed_at", "-pk")
    return _case_rows(closed, slice(skip, skip + limit))


def risk(filters: Filters, now: datetime) -> Risk:
    cases = _cases(filters).filter(closed_at=None)
    at_least = {
        f"band{number}": Count("pk", filter=Q(opened_at__lte=now - age) if age else None)
        for number, age in enumerate(AGE_BANDS.values())
    }
    found = cases.aggregate(oldest=Min("opened_at"), **at_least)
    older = [*(found[name] for name in at_least), 0]
    return Risk(
        totals=at_risk(map(OpenCase._make, _with_money(cases))),
        cases=older[0],
        oldest=found["oldest"],
        by_age={label: older[n] - older[n + 1] for n, label in enumerate(AGE_BANDS)},
    )


def _with_money(cases: QuerySet[Case]) -> QuerySet[Any]:
    """The fields of `OpenCase`. Ids come as text, which is much quicker to read."""
    ids = (Cast(name, models.TextField()) for name in ("payment", "provider_refund"))
    balance = Balance.objects.filter(
        folded_reference=OuterRef("debt"), currency=OuterRef("currency")
    )
    state = Refund.objects.filter(pk=OuterRef("refund")).values("state")
    status = ProviderRefund.objects.filter(pk=OuterRef("provider_refund")).values("status")
    is_live = Q(status__in=[Status.PENDING, Status.SUCCEEDED]) | Q(state__in=LIVE)
    with_debt = cases.exclude(amount_minor=None).annotate(debt=debt_of_case())
    return with_debt.alias(state=Subquery(state), status=Subquery(status)).values_list(
        Cast("pk", models.TextField()),
        *("kind", "amount_minor", "currency"),
        *ids,
        "debt",
        Subquery(balance.values("outstanding_minor")),
        ExpressionWrapper(is_live, models.BooleanField()),
    )


def _cases(filters: Filters) -> QuerySet[Case]:
    wanted = {"account": filters.account, "kind": filters.kind, "owner": filters.owner}
    cases = Case.objects.filter(**{name: value for name, value in wanted.items() if value})
    return cases.filter(owner=None) if filters.unowned else cases


def open_cases(filters: Filters, now: datetime) -> QuerySet[Any]:
    """Each with its next `step`."""
    unknown = Q(kind=CaseKind.UNKNOWN)
    outside = Q(refund=None, provider_refund__isnull=False)
    awaits_repair = Q(Exists(_awaiting_repair()), kind__in=STILL_OWED)
    takes_finding = Q(kind__in=AWAITING_PROVIDER) | awaits_repair
    has_finding = takes_finding & Q(refund__in=waiting_findings().values("refund"))
    replays_itself = [
        name
        for name, account in configuration.current().accounts.items()
        if capabilities_of(account.provider).documents_key_retention
    ]
    needs_replay = unknown & ~Q(account__in=replays_itself)
    waiting = waiting_adjustments()
    is_adjusted = Q(Exists(waiting), kind__in=ABOUT_BALANCE, debt__in=waiting.values("debt"))
    owed = Q(kind__in=STILL_OWED)
    new_try = refunds_with_debt().filter(
        payment=OuterRef("payment"), debt=OuterRef("debt"), state=State.AWAITING_APPROVAL
    )
    balance = Balance.objects.filter(folded_reference=OuterRef("debt"))
    is_part_paid = GreaterThan(Subquery(balance.values("paid_minor")), 0)
    has_no_debt = Exact(Subquery(balance.values("owed_minor")), 0)
    step = models.Case(
        When(closed_by__isnull=False, then=Value(Step.AGREE_TO_CLOSE.value)),
        When(has_finding, then=Value(Step.CONFIRM_FINDING.value)),
        When(awaits_repair, then=Value(Step.AWAIT_REPAIR.value)),
        When(unknown & ~Exists(_replayable(now)), then=Value(Step.ASK_PROVIDER.value)),
        When(needs_replay & _replay_is_blocked(), then=Value(Step.REPLAY_BLOCKED.value)),
        When(needs_replay, then=Value(Step.REPLAY.value)),
        When(outside & Q(kind__in=STILL_OWED), then=Value(Step.OUTSIDE_FAILED.value)),
        When(outside & Q(kind=CaseKind.OVERDUE), then=Value(Step.OUTSIDE_PENDING.value)),
        When(is_adjusted, then=Value(Step.CONFIRM_ADJUSTMENT.value)),
        When(owed & Exists(new_try), then=Value(Step.APPROVE_NEW_TRY.value)),
        When(owed & has_no_debt, then=Value(Step.CORRECT.value)),
        When(owed & is_part_paid, then=Value(CaseKind.UNDERPAID.value)),
        default="kind",
        output_field=models.TextField(),
    )
    return _cases(filters).filter(closed_at=None).alias(debt=debt_of_case()).annotate(step=step)


def _of_refund(column: str, *, depth: int = 1) -> Subquery:
    """A column of the case's refund, from `depth` queries down. A join may read every refund."""
    refund = OuterRef("refund")
    for _ in range(depth - 1):
        refund = OuterRef(refund)
    return Subquery(Refund.objects.filter(pk=refund).values(column))


def _awaiting_repair() -> QuerySet[ProviderRefund]:
    """In SQL, `repairs.why_wait` for a case's refund."""
    repairable = Q(pk__in=[])
    for name, account in configuration.current().accounts.items():
        words = capabilities_of(account.provider).repairable_failures
        repairable |= Q(account=name, provider_status__in=words)
    ours = Q(refund__folded_reference=_of_refund("folded_reference", depth=2))
    applied = Adjustment.objects.filter(
        provider_refund=OuterRef("pk"),
        undone_minor__gt=0,
        refund__folded_reference=_of_refund("folded_reference", depth=3),
    )
    its_case = Case.objects.filter(
        payment=OuterRef("payment"),
        provider_refund=OuterRef("pk"),
        kind__in=STILL_OWED,
        closed_at=None,
    )
    return ProviderRefund.objects.filter(
        repairable,
        ours | Q(Exists(applied), Exists(its_case)),
        payment=OuterRef("payment"),
        status=Status.FAILED,
        failure_is_final=False,
        overruled=False,
    )


def _replayable(now: datetime) -> QuerySet[Refund]:
    """In SQL, the two lasting obstacles of `why_no_replay`: the window and the address."""
    accounts = configuration.current().accounts
    behind = Least("account__clock_skew_seconds", 0) * Value(timedelta(seconds=1))
    refunds = Refund.objects.alias(now=Value(now) - behind).filter(
        pk=OuterRef("refund"), state=State.UNKNOWN, replay_until__gt=F("now"), account__in=accounts
    )
    for name, account in accounts.items():
        at_base = Q(url=account.base_url) | Q(url__startswith=f"{account.base_url}/")
        unsafe = Q(Exists(Attempt.objects.filter(~at_base, refund=OuterRef("pk"))))
        window = replay_window(account, capabilities_of(account.provider))
        unsafe |= Q(first_sent_at__lte=F("now") - window)
        refunds = refunds.exclude(unsafe, account=name)
    return refunds


def _replay_is_blocked() -> Q:
    """In SQL, the obstacles of `why_not_replayable` that people can lift, for a case's refund."""
    accounts = configuration.current().accounts
    watched = [name for name, account in accounts.items() if account.mode == "watch"]
    generations = Refund.objects.filter(folded_reference=_of_refund("folded_reference", depth=2))
    return (
        Q(GreaterThan(_of_refund("hold"), ""))
        | Q(Exists(generations.exclude(restore_hold="")))
        | Q(account__paused_at__isnull=False)
        | Q(account__merchant_problem__gt="")
        | Q(account__in=watched)
    )


def _without_a_case(filters: Filters) -> dict[str, QuerySet[Refund]]:
    """Refunds that have a next step, and no case to carry it."""
    if filters.kind or filters.owner:
        return {}
    waiting = [CaseKind.OVERDUE, CaseKind.HELD]
    own_case = Case.objects.filter(refund=OuterRef("pk"), kind__in=waiting, closed_at=None)
    refunds = Refund.objects.order_by("state", "pk")
    if filters.account:
        refunds = refunds.filter(account=filters.account)
    retracted = refunds.filter(pk__in=waiting_retractions().values("finding__refund"))
    carrier = Case.objects.alias(debt=debt_of("refund__")).filter(
        payment=OuterRef("refund__payment"),
        debt=OuterRef("debt"),
        kind__in=ABOUT_BALANCE,
        closed_at=None,
        closed_by=None,
    )
    adjusted = refunds.filter(
        pk__in=waiting_adjustments().exclude(Exists(carrier)).values("refund")
    )
    refunds = refunds.filter(~Exists(own_case))
    pending, with_finding = refunds.filter(state=State.PENDING), waiting_findings().values("refund")
    cannot_go = Q(state=State.APPROVED, account__in=stopped_accounts())
    return {
        Step.CONFIRM_FINDING: pending.filter(pk__in=with_finding),
        Step.CONFIRM_RETRACTION: retracted,
        Step.CONFIRM_ADJUSTMENT: adjusted,
        Step.FOLLOW: pending.exclude(pk__in=with_finding),
        Step.AWAIT_ACCOUNT: refunds.filter(cannot_go),
        Step.SEND: refunds.filter(~cannot_go, state__in=[State.APPROVED, State.SENDING]),
    }


def _case_rows(cases: QuerySet[Case], part: slice = slice(None)) -> list[Row]:
    notes = CaseNote.objects.filter(case=OuterRef("pk")).order_by("-pk").values("text")
    related = ("refund__payment", "refund__account", "payment", "owner", "closed_by")
    detailed = cases.select_related(*related).annotate(newest_note=notes[:1])
    return [Row(case, case.refund, case.newest_note or "") for case in detailed[part]]
