"""The admin of refunds: their list, what each button does, and the actions on ticked rows."""

from functools import partial
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize
from django.urls import URLPattern
from django.utils.html import format_html

from refunds.admin import cases, tasks
from refunds.admin.actions import Action, ActionAdmin, for_each
from refunds.admin.approvals import approvals, count_waiting
from refunds.admin.base import MenuItem, choice_filter, searched
from refunds.admin.my_requests import my_requests
from refunds.admin.refund import evidence_page, refund_page
from refunds.admin.refund_filters import GroupFilter
from refunds.admin.requesting import replace_page, request_page
from refunds.admin.site import DeskRequest, View, back, give_note_back, site, tell
from refunds.admin.tags import STATE_LABELS, column, link, state_badge, totals, when
from refunds.domain import rights
from refunds.domain.errors import DeskError
from refunds.domain.states import State
from refunds.models import Account, AuditEntry, Case, Payment, ProviderRefund, Refund, User
from refunds.queries import groups, outside, search
from refunds.queries.refunds import with_reference
from refunds.services import approving, requesting

MOST_OUTSIDE_SHOWN = 5
ACCOUNT_FILTER = choice_filter(
    "account", "All accounts", lambda: Account.objects.order_by("name").values_list("pk", "name")
)
STATE_FILTER = choice_filter(
    "state", "Any state", lambda: [(state, label) for state, (label, _) in STATE_LABELS.items()]
)


def approve(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.approve_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    if refund.state == State.AWAITING_APPROVAL:
        return back(request, "Your approval is recorded. It needs another approver.")
    return _unless_held(request, refund, "Approved.")


def release(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.release_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    return _unless_held(request, refund, f"Released {refund.reference}.")


def reject(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.reject_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return _say_who_stopped(request, refund)


def cancel(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.cancel_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return _say_who_stopped(request, refund)


def _say_who_stopped(request: DeskRequest, refund: Refund) -> HttpResponse:
    """Rejecting or cancelling a second time is no error, but it records nothing."""
    entries = AuditEntry.objects.filter(subject=str(refund.pk), action=refund.state)
    first = entries.order_by("number").values_list("actor", flat=True).last()
    if first in (None, str(request.user)):
        return back(request, f"{refund.state.capitalize()} {refund.reference}.")
    tell(request, f"{first} had {refund.state} {refund.reference} already.", "warn")
    give_note_back(request)
    return back(request)


def _call_provider(label: str) -> View:
    return lambda request, refund_id: back(request, *tasks.call(label, refund_id, request.user))


def _note(request: DeskRequest) -> str:
    return request.POST.get("note", "")


def _seen(request: DeskRequest, field: str = "seen") -> list[str]:
    return request.POST.get(field, "").split()


def _unless_held(request: DeskRequest, refund: Refund, message: str) -> HttpResponse:
    if refund.hold:
        return back(request, f"{message} It is on hold: {refund.hold}", "warn")
    return back(request, message)


def _replace_unchanged(request: DeskRequest, refund_id: UUID) -> tuple[str, str]:
    requested = requesting.replace_refund(refund_id=refund_id, actor=request.user)
    if not requested.is_new:
        return "It had been replaced already.", "info"
    return f"Replaced. {STATE_LABELS[requested.refund.state][0]}.", "good"


def _approve_each(request: DeskRequest, refunds: list[Refund]) -> HttpResponse:
    """Accepts of each refund only the concerns that the page showed. Names every exception."""
    approved = []
    for row in refunds:
        seen = _seen(request, f"seen-{row.pk}")
        try:
            refund = approving.approve_refund(refund_id=row.pk, actor=request.user, seen=seen)
        except DeskError as error:
            tell(request, f"{row} was not approved. {error.message}", "bad")
            continue
        if row.state != State.AWAITING_APPROVAL:
            tell(request, f"{row} was skipped. It was not waiting for approval.", "info")
            continue
        approved.append(refund)
        if refund.hold:
            tell(request, f"{row} is on hold. {refund.hold}", "warn")
    report = f"You approved {len(approved)} refund{pluralize(len(approved))}: {totals(approved)}."
    if waiting := sum(refund.state == State.AWAITING_APPROVAL for refund in approved):
        report += f" {waiting} still need{pluralize(waiting, 's,')} another approver."
    return back(request, report if approved else "")


ACTIONS = (
    Action("look_up", "Look up", rights.LOOK_UP, partial(tasks.start, "Look up")),
    Action(
        "replay",
        "Replay",
        rights.REPLAY,
        partial(tasks.start, "Replay"),
        "Each request is sent again, unchanged. A refund that was made is not made twice. "
        "One that never arrived is made now, and the money moves.",
    ),
    Action(
        "replace",
        "Replace",
        rights.REPLACE,
        for_each(_replace_unchanged),
        "Each is requested again for the same amount. Once it is approved, the money moves.",
    ),
    Action(
        "approve",
        "Approve",
        rights.APPROVE,
        _approve_each,
        "These refunds are sent once they have all their approvals, and the money moves. "
        "That cannot be undone.",
    ),
)


def _reference(row: Refund) -> str:
    html = '{} <span class="muted small">try {}</span>' if row.generation > 1 else "{}"
    return format_html(html, link(row.reference, "refund", row.pk), row.generation)


def _tick(row: Refund) -> str:
    html = '<input type="checkbox" name="row" value="{}" aria-label="{}" autocomplete="off">'
    return format_html(html, row.pk, row.reference)


def _buttons(user: User) -> list[Action]:
    """Replace is left to the queue, which shows why each refund failed."""
    return [each for each in ACTIONS if each.name != "replace" and each.right.allows(user)]


@admin.register(Refund, site=site)
class RefundAdmin(ActionAdmin):
    menu = (
        MenuItem("refunds", "All refunds", "receipt_long", 40),
        MenuItem("my_requests", "My requests", "person", 25, rights.REQUEST.roles),
        MenuItem("request", "Request a refund", "add_circle", 30, rights.REQUEST.roles),
        MenuItem("approvals", "Approvals", "task_alt", 20, rights.APPROVE.roles, count_waiting),
    )
    actions = ACTIONS
    change_list_template = "desk/refund/list.html"
    list_display = (
        column("Reference", _reference, "wide reference"),
        column("Customer", lambda row: row.customer or row.payment.payer),
        column("Amount", lambda row: format_html("<strong>{}</strong>", row.money), "num"),
        column("State", lambda row: state_badge(row.state, row.hold)),
        column("Account", lambda row: row.account_id, "muted"),
        column("Requested", lambda row: when(row.created_at), "muted nowrap"),
    )
    list_filter = (STATE_FILTER, ACCOUNT_FILTER, GroupFilter)
    list_select_related = ("payment",)

    def get_urls(self) -> list[URLPattern]:
        one, results = "refunds/<uuid:refund_id>/", "refunds/actions/<uuid:run_id>/"
        look_up, replay = map(_call_provider, ("Look up", "Replay"))
        return [
            self.page("refunds/", self.changelist_view, "refunds"),
            self.page(one, refund_page, "refund"),
            self.page(f"{one}evidence/", evidence_page, "evidence"),
            self.page("approvals/", approvals, "approvals", rights.APPROVE.roles),
            self.page("my-requests/", my_requests, "my_requests", rights.REQUEST.roles),
            self.form_page("request/", request_page, "request", rights.REQUEST.roles),
            self.form_page(f"{one}replace/", replace_page, "replace", rights.REPLACE.roles),
            self.button(f"{one}approve/", approve, "approve", rights.APPROVE.roles),
            self.button(f"{one}release/", release, "release", rights.RELEASE.roles),
            self.button(f"{one}reject/", reject, "reject", rights.REJECT.roles),
            self.button(f"{one}cancel/", cancel, "cancel", rights.CANCEL.roles),
            self.button(f"{one}lookup/", look_up, "lookup", rights.LOOK_UP.roles),
            self.button(f"{one}replay/", replay, "replay", rights.REPLAY.roles),
            self.actions_url("refunds/actions/", "refund_actions"),
            self.form_page(results, tasks.results_page, "action_results", rights.LOOK_UP.roles),
        ]

    def get_list_display(self, request: Any) -> Any:
        ticks = [column("", _tick, "tick")] if _buttons(request.user) else []
        return [*ticks, *self.list_display]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Refund], search_term: str
    ) -> tuple[QuerySet[Refund], bool]:
        return searched(request, queryset, self.list_per_page), False

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        """A search with one result goes straight to it."""
        extra = {"buttons": _buttons(request.user)}
        response: Any = super().changelist_view(request, extra)
        context = getattr(response, "context_data", None) or {}
        if (found := context.get("cl")) and (text := found.query.strip()):
            context["searched"] = text
            made = search.one_page(
                outside.outside_refunds(), text, after=None, size=MOST_OUTSIDE_SHOWN
            )
            context["outside"] = list(made.order_by("-pk")[:MOST_OUTSIDE_SHOWN])
            if len(found.result_list) > 1:  # Longer references that contain it may bury it.
                context["exact"] = (
                    Refund.objects.filter(with_reference(text)).order_by("generation").last()
                )
            if rights.READ_BACK_OFFICE.allows(request.user):
                context["cases"] = _cases_without_a_refund(text, limit=self.list_per_page)
            has_others = context.get("cases") or context["outside"]
            is_narrowed = any(map(request.GET.get, ("state", "account", "before", *groups.NAMES)))
            if len(found.result_list) == 1 and not has_others and not is_narrowed:
                return redirect("admin:refund", found.result_list[0].pk)
        return response  # type: ignore[no-any-return]


def _cases_without_a_refund(provider_id: str, *, limit: int) -> list[cases.CaseView]:
    named = Payment.objects.filter(provider_id=provider_id).values("pk")
    refunded = ProviderRefund.objects.filter(provider_id=provider_id).values("payment")
    found = Case.objects.filter(Q(payment__in=named.union(refunded)), refund=None)
    return [cases.view_of(case) for case in found.order_by("-pk")[:limit]]
