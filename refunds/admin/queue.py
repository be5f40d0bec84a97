"""The admin of cases. Its list is the home page: everything unresolved, grouped by next step."""

from collections.abc import Callable
from datetime import datetime
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, reverse

from refunds import clock
from refunds.admin import cases, refund_actions
from refunds.admin.accounts import account_statuses
from refunds.admin.actions import ActionAdmin
from refunds.admin.base import MenuItem
from refunds.admin.shortcuts import DeskRequest, View, back
from refunds.admin.site import site
from refunds.admin.tags import span
from refunds.domain import rights
from refunds.domain.cases import AWAITING_PROVIDER, KINDS
from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.queue_groups import Step, Tab
from refunds.domain.schedule import why_unsent
from refunds.domain.sending import window_closes_at
from refunds.domain.states import State, spoken
from refunds.models import Case, Refund, User
from refunds.queries import queue as queries
from refunds.queries.queue import Filters, Row, Steps
from refunds.queries.shares import share_out
from refunds.store.payment_aggregate import PaymentAggregate

ROWS_ON_A_PAGE = 50
TAB_LABELS = {
    Tab.YOU: "Needs you",
    Tab.SECOND: "Needs a second person",
    Tab.DESK: "The desk is handling",
    Tab.CLOSED: "Closed",
}
_BUTTONS = {each.name: ("admin:refund_actions", each) for each in refund_actions.ACTIONS}
_BUTTONS |= {each.name: ("admin:case_actions", each) for each in cases.ACTIONS}


class QueueForm(forms.Form):
    tab = forms.ChoiceField(choices=TAB_LABELS.items(), required=False)
    step = forms.ChoiceField(choices=[(step, step) for step in QUEUE_GROUPS], required=False)
    skip = forms.IntegerField(min_value=0, max_value=10**6, required=False)
    kind = forms.ChoiceField(
        choices=[("", "Any kind"), *((kind, row.label) for kind, row in KINDS.items())],
        required=False,
    )

    def __init__(self, data: Any, *, accounts: list[str]) -> None:
        super().__init__(data)
        owners = [(str(person.pk), person.username) for person in cases.possible_owners()]
        self.fields["account"] = forms.ChoiceField(
            choices=[("", "All accounts"), *((name, name) for name in accounts)], required=False
        )
        self.fields["owner"] = forms.ChoiceField(
            choices=[("", "Any owner"), ("nobody", "No owner"), *owners], required=False
        )

    def filters(self) -> Filters:
        """A choice that no longer exists filters nothing, so it hides nothing."""
        self.is_valid()
        owner = self.cleaned_data.get("owner", "")
        return Filters(
            account=self.cleaned_data.get("account", ""),
            kind=self.cleaned_data.get("kind", ""),
            owner=int(owner) if owner.isdigit() else None,
            unowned=owner == "nobody",
        )


def queue(request: DeskRequest) -> HttpResponse:
    if not rights.READ_BACK_OFFICE.allows(request.user):
        return redirect("admin:my_requests")
    now, accounts = clock.now(), account_statuses()
    form = QueueForm(request.GET, accounts=[each.account.name for each in accounts])
    filters = form.filters()
    tab, only = form.cleaned_data.get("tab") or Tab.YOU, form.cleaned_data.get("step")
    skip = form.cleaned_data.get("skip") or 0
    steps, risk = Steps(filters, now), queries.risk(filters, now)
    context: dict[str, Any] = {
        "form": form,
        "is_filtered": filters != Filters(),
        "accounts": accounts,
        "risk": risk,
        "bars": _bars(risk.by_age),
        "tab": tab,
        "tabs": [_tab(each, steps, request.user) for each in Tab],
        "only": only,
        "is_later_page": skip > 0 and (only or tab == Tab.CLOSED),
        "next_skip": skip + ROWS_ON_A_PAGE,
    }
    if tab == Tab.CLOSED:
        rows = queries.closed_rows(filters, limit=ROWS_ON_A_PAGE + 1, skip=skip)
        context["closed"] = [_cells(row, now) for row in rows[:ROWS_ON_A_PAGE]]
        context["has_more"] = len(rows) > ROWS_ON_A_PAGE
    else:
        context["groups"] = _groups(steps, [only] if only else _steps_on(tab), skip if only else 0)
    return render(request, "desk/queue/queue.html", context)


def _steps_on(tab: Tab) -> list[str]:
    return [step for step, group in QUEUE_GROUPS.items() if group.tab == tab]


def _groups(steps: Steps, shown: list[str], skip: int) -> list[dict[str, Any]]:
    left = {
        step: ROWS_ON_A_PAGE + 1 if steps.is_cut_short(step) else steps.counts[step] - skip
        for step in shown
    }
    limits = share_out(ROWS_ON_A_PAGE, {step: count for step, count in left.items() if count > 0})
    found = steps.rows(limits, skip=skip)
    return [
        {
            "step": str(step),
            "wording": QUEUE_GROUPS[step],
            "buttons": [_BUTTONS[name] for name in _action_names(step, rows)],
            "count": _count([step], steps),
            "rows": [_cells(row, steps.now, step) for row in rows],
            "has_more": left[step] > len(rows) >= limits.get(step, 0),
        }
        for step in shown
        if (rows := found.get(step))
    ]


def _action_names(step: str, rows: list[Row]) -> list[str]:
    return [*QUEUE_GROUPS[step].actions, *(["assign"] if rows[0].case else [])]


def _count(counted: list[str], steps: Steps) -> str:
    more = "+" if any(map(steps.is_cut_short, counted)) else ""
    return f"{sum(steps.counts[step] for step in counted):,}{more}"


def _tab(tab: Tab, steps: Steps, reader: User) -> dict[str, str]:
    count = _count(_steps_on(tab), steps) if tab != Tab.CLOSED else ""
    is_for_others = tab == Tab.YOU and not rights.ASSIGN_CASE.allows(reader)
    label = "Needs an operator" if is_for_others else TAB_LABELS[tab]
    return {"name": tab.value, "label": label, "count": count}


def _bars(by_age: dict[str, int]) -> list[dict[str, Any]]:
    """Heights are hundredths of the tallest, and one case always shows."""
    tallest = max(*by_age.values(), 1)
    return [
        {"label": label, "count": count, "height": max(100 * count // tallest, 8 if count else 2)}
        for label, count in by_age.items()
    ]


def _cells(row: Row, now: datetime, step: str = "") -> dict[str, Any]:
    case, refund = row.case, row.refund
    cells: dict[str, Any] = {"case": case, "refund": refund, "note": row.note}
    if refund:
        hold = refund.hold if refund.state == State.APPROVED else ""
        why_waiting = hold or refund.waiting_for
        if step == Step.AWAIT_ACCOUNT:
            why_waiting = why_unsent(refund.account, refund, now=now)
        cells |= {
            "url": reverse("admin:refund", args=[refund.pk]),
            "name": refund.reference,
            "customer": refund.customer or refund.payment.payer,
            "account": refund.account_id,
            "money": refund.money,
            "since": refund.state_since,
            "evidence": why_waiting or refund.last_evidence,
            "evidence_at": None if why_waiting else refund.last_evidence_at,
            "deadline": "" if step == Step.ASK_PROVIDER else _deadline(refund, now, step),
        }
    elif case:
        cells |= {
            "url": reverse("admin:case", args=[case.pk]),
            "name": case.payment.provider_id if case.payment else case.account_id,
            "customer": case.payment.payer if case.payment else "",
            "account": case.account_id if case.payment else "",
        }
    if case:
        cells |= {"money": case.money, "since": case.opened_at, "kind": KINDS[case.kind].label}
        if case.kind not in AWAITING_PROVIDER or not refund or refund.state == State.APPROVED:
            cells |= {"evidence": case.summary, "evidence_at": None, "deadline": ""}
    if row.adjustments:
        said = (f"{a.recorded_by} recorded {a.money} as {spoken(a.kind)}." for a in row.adjustments)
        cells |= {"evidence": " ".join(said), "evidence_at": row.adjustments[0].recorded_at}
    return cells


def _deadline(refund: Refund, now: datetime, step: str) -> str:
    closes_at = window_closes_at(PaymentAggregate(refund.account, refund.payment), refund)
    if refund.state != State.UNKNOWN or closes_at is None or closes_at <= now:
        return ""
    if step == Step.REPLAY_BLOCKED or refund.hold or not refund.account.may_send:
        return f"The replay window closes in {span(closes_at - now)}"
    return f"Safe to retry for {span(closes_at - now)} more"


@admin.register(Case, site=site)
class CaseAdmin(ActionAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (MenuItem("index", "Review queue", "inbox", 10),)
    actions = cases.ACTIONS

    def get_queryset(self, request: HttpRequest) -> QuerySet[Case]:
        return Case.objects.select_related("refund", "payment")

    def get_urls(self) -> list[URLPattern]:
        one, closers = "cases/<uuid:case_id>/", rights.CLOSE_CASE.roles
        assign, close = _for_one(cases.assign), _for_one(cases.close)
        return [
            self.page("", queue, "index", rights.READ_REFUNDS.roles),
            self.page(one, cases.case_page, "case"),
            self.button(f"{one}assign/", assign, "case_assign", rights.ASSIGN_CASE.roles),
            self.button(f"{one}note/", cases.note, "case_note", rights.NOTE_CASE.roles),
            self.button(f"{one}close/", close, "case_close", closers),
            self.button(f"{one}keep-open/", cases.keep_open, "case_keep_open", closers),
            self.actions_url("cases/actions/", "case_actions"),
        ]


def _for_one(do: Callable[[Any, UUID], tuple[str, str]]) -> View:
    return lambda request, case_id: back(request, *do(request, case_id))
