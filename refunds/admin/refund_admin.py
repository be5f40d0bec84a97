"""The admin of refunds: their list, and the address of each page and button."""

from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern
from django.utils.html import format_html

from refunds.admin import cases, tasks
from refunds.admin.actions import Action, ActionAdmin
from refunds.admin.approvals import approvals, count_waiting
from refunds.admin.base import MenuItem, searched
from refunds.admin.columns import column, link
from refunds.admin.my_requests import my_requests
from refunds.admin.refund import evidence_page, refund_page
from refunds.admin.refund_actions import ACTIONS, approve, cancel, look_up, reject, release, replay
from refunds.admin.refund_filters import ACCOUNT_FILTER, STATE_FILTER, GroupFilter
from refunds.admin.requesting import replace_page, request_page
from refunds.admin.site import site
from refunds.admin.tags import state_badge, when
from refunds.domain import rights
from refunds.models import Case, Payment, ProviderRefund, Refund, User
from refunds.queries import groups, outside, search
from refunds.queries.refunds import with_reference

MOST_OUTSIDE_SHOWN = 5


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
