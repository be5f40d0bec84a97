"""The admin of refunds made outside the desk: their list, their page and its buttons."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern
from django.utils.html import format_html

from refunds import clients, clock
from refunds.admin import cases, payments, tasks
from refunds.admin.base import MenuItem, ReadOnlyAdmin, choice_filter, searched
from refunds.admin.columns import column, link, noted
from refunds.admin.refund_filters import ACCOUNT_FILTER
from refunds.admin.shortcuts import DeskRequest, back, ids_from, tell
from refunds.admin.site import site
from refunds.admin.tags import STATE_LABELS, state_badge, when
from refunds.domain import rights
from refunds.domain.adjustments import Method, settled_by
from refunds.domain.balance import AdjustmentKind
from refunds.domain.evidence import Status
from refunds.domain.outside import is_booked_unasked, may_be_ours, why_not_acceptable
from refunds.models import ProviderRefund
from refunds.queries.outside import narrowed, outside_refunds
from refunds.queries.rows import get_or_refuse
from refunds.queries.timeline import outside_timeline, readable_by
from refunds.services import adjustments, outside
from refunds.spreadsheets.amounts import read_amount
from refunds.store.journal import books_begin
from refunds.store.payment_aggregate import PaymentAggregate, read_payments


def outside_page(request: DeskRequest, outside_id: UUID) -> HttpResponse:
    return _show(request, outside_id, "desk/outside/refund.html")


def evidence_page(request: DeskRequest, outside_id: UUID) -> HttpResponse:
    return _show(request, outside_id, "desk/outside/evidence.html")


def _show(request: DeskRequest, outside_id: UUID, template: str) -> HttpResponse:
    """An old link to one that has proved to be the desk's own leads to that refund."""
    if owner := get_or_refuse(ProviderRefund, pk=outside_id).refund_id:
        return redirect("admin:refund", owner)
    row = get_or_refuse(outside_refunds(), pk=outside_id)
    payment = read_payments([row.payment_id])[row.payment_id]
    applied = row.adjustments.filter(dismissed_at=None).order_by("pk")
    applied = applied.select_related("refund", "recorded_by", "confirmed_by")
    is_waiting = any(each.is_waiting for each in applied)
    context = {
        "outside": row,
        "applied": applied,
        "settles": [] if is_waiting else list(settled_by(payment, row)),
        "now": clock.now(),
        "paid": payments.view_of(payment),
        "provider_link": payments.provider_link(
            row.account, row.payment.provider_id, row.provider_id
        ),
        "why_no_lookup": outside.why_no_lookup(row),
        "entries": readable_by(request.user, outside_timeline(row)),
    }
    if rights.READ_BACK_OFFICE.allows(request.user):
        open_cases = row.cases.filter(closed_at=None).select_related(*cases.WITH_PEOPLE)
        context |= {
            "cases": [cases.view_of(case) for case in open_cases.order_by("pk")],
            "owners": cases.possible_owners(),
            "books": _in_the_books(payment, row),
            "awaits_acceptance": _awaits_acceptance(row),
        }
    return render(request, template, context)


def _awaits_acceptance(row: ProviderRefund) -> bool:
    is_due = row.is_accepted or is_booked_unasked(row, books_begin=books_begin(row.account))
    has_journal = not clients.capabilities_of(row.account.provider).keeps_own_ledger
    return has_journal and not is_due and why_not_acceptable(row) is None


def _in_the_books(payment: PaymentAggregate, row: ProviderRefund) -> str:
    provider = clients.capabilities_of(row.account.provider)
    if provider.keeps_own_ledger:
        return f"{provider.label} books its own refunds, so it is not in the journal."
    if row.is_booked:
        return "It is in the journal."
    if row.status == Status.FAILED:
        return "It failed, so the journal counts nothing as paid."
    if _awaits_acceptance(row):
        return f"It is older than the desk's books for {row.account_id}, so it is not in them."
    if row.status == Status.PENDING:
        return "It is booked when it succeeds."
    if may_be_ours(payment, row):
        return "It may be one of the desk's own refunds in doubt, so it is not booked yet."
    if row.announced_state:
        return "Another account has the same refund, and it is booked there."
    return "The worker has yet to book it."


def look_up(request: DeskRequest, outside_id: UUID) -> HttpResponse:
    return back(request, *tasks.look_up_outside(outside_id, request.user))


def accept(request: DeskRequest, outside_id: UUID) -> HttpResponse:
    outside.accept(outside_id=outside_id, actor=request.user, note=request.POST.get("note", ""))
    return back(request, "It is accepted into the books.")


def apply(request: DeskRequest, outside_id: UUID) -> HttpResponse:
    row = get_or_refuse(outside_refunds(), pk=outside_id)
    [refund_id] = ids_from([request.POST.get("refund", "")], limit=1)
    recorded = adjustments.record_adjustment(
        refund_id=refund_id,
        actor=request.user,
        kind=AdjustmentKind.PAID_ANOTHER_WAY,
        method=Method.OUTSIDE_REFUND,
        external_reference=row.provider_id,
        amount=read_amount(request.POST.get("amount", ""), row.currency).decimal,
        note=request.POST.get("note", ""),
    )
    is_waiting = recorded.adjustment.is_waiting
    tell(request, "A second person must confirm it." if is_waiting else "It was applied already.")
    return redirect("admin:refund", refund_id)


def _name(row: ProviderRefund) -> str:
    return noted(link(row.provider_id, "outside_refund", row.pk), row.payment.provider_id)


@admin.register(ProviderRefund, site=site)
class OutsideRefundAdmin(ReadOnlyAdmin):
    menu = (MenuItem("outside_refunds", "Outside refunds", "call_split", 42),)
    change_list_template = "desk/outside/list.html"
    list_display = (
        column("Refund and payment", _name, "wide reference"),
        column("Customer", lambda row: row.payment.payer),
        column("Amount", lambda row: format_html("<strong>{}</strong>", row.money), "num"),
        column("State", lambda row: state_badge(row.status)),
        column("Account", lambda row: row.account_id, "muted"),
        column("Made", lambda row: when(row.created_at), "muted nowrap"),
    )
    list_filter = (
        choice_filter("status", "Any state", lambda: [(s, STATE_LABELS[s][0]) for s in Status]),
        ACCOUNT_FILTER,
    )

    def get_urls(self) -> list[URLPattern]:
        one = "outside-refunds/<uuid:outside_id>/"
        return [
            self.page("outside-refunds/", self.changelist_view, "outside_refunds"),
            self.page(one, outside_page, "outside_refund"),
            self.page(f"{one}evidence/", evidence_page, "outside_evidence"),
            self.button(f"{one}lookup/", look_up, "outside_lookup", rights.LOOK_UP.roles),
            self.button(f"{one}apply/", apply, "outside_apply", rights.RECORD_ADJUSTMENT.roles),
            self.button(f"{one}accept/", accept, "outside_accept", rights.PROPOSE_CLOSING.roles),
        ]

    def get_queryset(self, request: HttpRequest) -> QuerySet[ProviderRefund]:
        return narrowed(outside_refunds(), request.GET.dict())

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Any], search_term: str
    ) -> tuple[QuerySet[Any], bool]:
        return searched(request, queryset, self.list_per_page), False
