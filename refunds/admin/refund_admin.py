"""The admin of refunds: their list, and the address of every page and button about one."""

from typing import Any, ClassVar

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import URLPattern, reverse
from django.utils.html import format_html

from refunds.admin import cases, refund
from refunds.admin.base import MenuItem, ReadOnlyAdmin, choice_filter
from refunds.admin.site import site
from refunds.admin.tags import STATE_LABELS, state_badge, when
from refunds.domain.roles import BACK_OFFICE
from refunds.models import Account, Case, Payment, ProviderRefund, Refund
from refunds.queries.refunds import MAX_MATCHES, search

ACCOUNT_FILTER = choice_filter(
    "account", "All accounts", lambda: Account.objects.order_by("name").values_list("pk", "name")
)
STATE_FILTER = choice_filter(
    "state", "Any state", lambda: [(state, label) for state, (label, _) in STATE_LABELS.items()]
)


@admin.register(Refund, site=site)
class RefundAdmin(ReadOnlyAdmin):
    menu = (MenuItem("refunds", "All refunds", "receipt_long", 40),)
    change_list_template = "desk/refund/list.html"
    list_display = ("link", "payer", "money", "badge", "account_name", "requested")
    list_filter = (STATE_FILTER, ACCOUNT_FILTER)
    list_select_related = ("payment",)
    column_classes: ClassVar = {
        "link": "wide",
        "money": "num",
        "account_name": "muted",
        "requested": "muted nowrap",
    }

    def get_urls(self) -> list[URLPattern]:
        one = "refunds/<uuid:refund_id>/"
        return [
            self.page("refunds/", self.changelist_view, "refunds"),
            self.page(one, refund.refund_page, "refund"),
            self.page(f"{one}evidence/", refund.evidence_page, "evidence"),
        ]

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Refund], search_term: str
    ) -> tuple[QuerySet[Refund], bool]:
        text = request.GET.get("q", "").strip()  # Django would drop a term that it finds invalid.
        return (queryset & search(text) if text else queryset), False

    def changelist_view(self, request: Any, extra_context: Any = None) -> HttpResponse:
        """A search with one result goes straight to it."""
        response: Any = super().changelist_view(request, {"most_matches": f"{MAX_MATCHES:,}"})
        context = getattr(response, "context_data", None) or {}
        if (found := context.get("cl")) and (text := found.query.strip()):
            context["searched"] = text
            if request.user.has_role(*BACK_OFFICE):
                context["cases"] = _cases_without_a_refund(text, limit=self.list_per_page)
            is_narrowed = any(map(request.GET.get, ("state", "account", "before")))
            if len(found.result_list) == 1 and not context.get("cases") and not is_narrowed:
                return redirect("admin:refund", found.result_list[0].pk)
        return response  # type: ignore[no-any-return]

    @admin.display(description="Reference")
    def link(self, row: Refund) -> str:
        html = '<a href="{}">{}</a>'
        html += ' <span class="muted small">try {}</span>' if row.generation > 1 else ""
        url = reverse("admin:refund", args=[row.pk])
        return format_html(html, url, row.reference, row.generation)

    @admin.display(description="Customer")
    def payer(self, row: Refund) -> str:
        return row.customer or row.payment.customer

    @admin.display(description="Amount")
    def money(self, row: Refund) -> str:
        return format_html("<strong>{}</strong>", row.money)

    @admin.display(description="State")
    def badge(self, row: Refund) -> str:
        return state_badge(row.state, row.hold)

    @admin.display(description="Account")
    def account_name(self, row: Refund) -> str:
        return row.account_id

    def requested(self, row: Refund) -> str:
        return when(row.created_at)


def _cases_without_a_refund(provider_id: str, *, limit: int) -> list[cases.CaseView]:
    named = Payment.objects.filter(provider_id=provider_id).values("pk")
    refunded = ProviderRefund.objects.filter(provider_id=provider_id).values("payment")
    found = Case.objects.filter(Q(payment__in=named.union(refunded)), refund=None)
    return [cases.view_of(case) for case in found.order_by("-pk")[:limit]]
