"""The review queue. Its cost follows what is open, never how many refunds there have been."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.contrib.postgres.aggregates import StringAgg
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, TextField
from django.db.models.functions import Cast

from refunds.domain.cases import ABOUT_BALANCE, CaseKind
from refunds.domain.queue_groups import Step
from refunds.domain.states import State
from refunds.models import Adjustment, Case, CaseNote, Refund
from refunds.queries.case_steps import MAY_HAVE_MOVED, with_steps
from refunds.queries.findings import waiting_findings, waiting_retractions
from refunds.queries.owed import waiting_adjustments
from refunds.queries.queue_risk import Risk, risk_of
from refunds.queries.stopped_accounts import stopped_accounts

MAX_COUNTED = 1000  # Of refunds with no case: a large batch is not counted to its end.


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


@dataclass
class Steps:
    """What is at each step. Each figure is read when it is first asked for."""

    filters: Filters
    now: datetime

    @cached_property
    def counts(self) -> Counter[str]:
        return self._case_counts + self._refund_counts

    def is_cut_short(self, step: str) -> bool:
        return self._refund_counts[step] >= MAX_COUNTED

    def rows(self, limits: Mapping[str, int], *, skip: int = 0) -> dict[str, list[Row]]:
        """Up to so many of each step: its cases, oldest first, and then its refunds with none."""
        rows: dict[str, list[Row]] = {step: [] for step in limits}
        step_of = self._ids(limits, skip)
        for case in _detailed(Case.objects.filter(pk__in=step_of).order_by("pk")):
            rows[step_of[str(case.pk)]].append(_row(case))
        for step, limit in limits.items():
            if self._refund_counts[step] and (room := limit - len(rows[step])) > 0:
                first = max(0, skip - self._case_counts[step])
                refunds = self._refunds[step].select_related("payment", "account")
                rows[step] += [Row(None, refund) for refund in refunds[first : first + room]]
        if waiting := rows.get(Step.CONFIRM_ADJUSTMENT):
            rows[Step.CONFIRM_ADJUSTMENT] = _with_adjustments(waiting)
        return rows

    def _ids(self, limits: Mapping[str, int], skip: int) -> dict[str, str]:
        """The cases to show, each with its step."""
        unmoved = _cases(self.filters).filter(~MAY_HAVE_MOVED, closed_at=None).order_by("pk")
        step_of: dict[str, str] = {}
        pages = []
        for step, _, ids in self._found:
            if step not in limits:
                continue
            part = slice(skip, skip + limits[step])
            if ids:
                step_of |= dict.fromkeys(sorted(ids.split())[part], step)
            else:
                pages.append(
                    unmoved.filter(recorded_step=step).values_list("pk", "recorded_step")[part]
                )
        if pages:
            step_of |= {str(pk): step for pk, step in pages[0].union(*pages[1:], all=True)}
        return step_of

    @cached_property
    def _found(self) -> list[tuple[str, int, str | None]]:
        """Each step, its count and, unless it is a recorded step, its cases' ids as one text."""
        ids = StringAgg(Cast("pk", TextField()), " ", filter=MAY_HAVE_MOVED)
        steps = open_cases(self.filters, self.now).values_list("step")
        return list(steps.annotate(count=Count("*"), ids=ids))

    @cached_property
    def _case_counts(self) -> Counter[str]:
        return Counter({step: count for step, count, _ in self._found})

    @cached_property
    def _refunds(self) -> dict[str, QuerySet[Refund]]:
        return _without_a_case(self.filters)

    @cached_property
    def _refund_counts(self) -> Counter[str]:
        lists = self._refunds.items()
        return Counter({step: each.values("pk")[:MAX_COUNTED].count() for step, each in lists})


def _with_adjustments(rows: list[Row]) -> list[Row]:
    debts = [row.refund.debt if row.refund else "" for row in rows]
    found = waiting_adjustments().filter(debt__in=debts).select_related("recorded_by")
    by_debt = defaultdict(list)
    for adjustment in found.order_by("pk"):
        by_debt[adjustment.debt].append(adjustment)
    return [replace(row, adjustments=by_debt[debt]) for row, debt in zip(rows, debts, strict=True)]


def closed_rows(filters: Filters, *, limit: int, skip: int = 0) -> list[Row]:
    closed = _cases(filters).filter(closed_at__isnull=False).order_by("-closed_at", "-pk")
    return [_row(case) for case in _detailed(closed)[skip : skip + limit]]


def risk(filters: Filters, now: datetime) -> Risk:
    return risk_of(_cases(filters), now)


def _cases(filters: Filters) -> QuerySet[Case]:
    wanted = {"account": filters.account, "kind": filters.kind, "owner": filters.owner}
    cases = Case.objects.filter(**{name: value for name, value in wanted.items() if value})
    return cases.filter(owner=None) if filters.unowned else cases


def open_cases(filters: Filters, now: datetime) -> QuerySet[Any]:
    """Each with its next `step`."""
    return with_steps(_cases(filters), now)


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
    carrier = Case.objects.filter(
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


def _detailed(cases: QuerySet[Case]) -> QuerySet[Any]:
    notes = CaseNote.objects.filter(case=OuterRef("pk")).order_by("-pk").values("text")
    related = ("refund__payment", "refund__account", "payment", "owner", "closed_by")
    return cases.select_related(*related).annotate(newest_note=notes[:1])


def _row(case: Any) -> Row:
    return Row(case, case.refund, case.newest_note or "")
