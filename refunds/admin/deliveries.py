"""The log of outbound webhooks."""

from typing import Any

from django.contrib import admin
from django.http import HttpResponse
from django.urls import URLPattern

from refunds.admin.base import MenuItem, ReadOnlyAdmin, choice_filter
from refunds.admin.columns import badge, cell, column, link, noted
from refunds.admin.shortcuts import DeskRequest, back, service_view
from refunds.admin.site import site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.models import Account, Delivery, DeliveryStatus
from refunds.outbound import deliveries
from refunds.queries import events

_TONES = {"delivered": "good", "failed": "bad", "waiting": "warn"}


def _event(row: Delivery) -> str:
    event = row.event
    if event.refund:
        about = link(event.refund.reference, "refund", event.refund_id)
    else:
        about = event.snapshot.get("reference") or event.snapshot["provider_refund_id"]
    return noted(about, f"{event.type} · {when(event.created_at)}")


def _status(row: Delivery) -> str:
    next_try = row.next_try_at and f"Next try {when(row.next_try_at)}"
    return noted(badge(row.status.capitalize(), _TONES[row.status]), next_try)


def _last_try(row: Delivery) -> str:
    count = len(row.tries)
    return noted(row.tries[-1]["result"] if count else "None yet", count > 1 and f"{count} tries")


@admin.register(Delivery, site=site)
class DeliveryAdmin(ReadOnlyAdmin):
    roles = rights.READ_DELIVERIES_PAGE.roles
    menu = (MenuItem("deliveries", "Webhooks", "webhook", 85),)
    change_list_template = "desk/deliveries/log.html"
    list_filter = (
        choice_filter("status", "All", lambda: [(s, s.capitalize()) for s in DeliveryStatus]),
    )
    list_select_related = ("event__refund",)
    list_display = (
        column("Event", _event, "wide"),
        column("Subscriber", lambda row: row.subscriber_id, "labelled"),
        column("Status", _status, "labelled"),
        column("Last try", _last_try, "labelled"),
        column("", cell("desk/deliveries/send_again.html", "delivery"), "num"),
    )

    def get_urls(self) -> list[URLPattern]:
        subscriber, roles = "subscribers/<slug:name>/", rights.REDELIVER.roles
        return [
            self.page("deliveries/", self.changelist_view, "deliveries"),
            self.button("deliveries/<uuid:delivery_id>/redeliver/", redeliver, "redeliver", roles),
            self.button(f"{subscriber}redeliver/", redeliver_all, "redeliver_all", roles),
        ]

    def get_list_display(self, request: Any) -> Any:
        may_redeliver = rights.REDELIVER.allows(request.user)
        return self.list_display if may_redeliver else self.list_display[:-1]

    def list_context(self, request: DeskRequest, changelist: Any) -> dict[str, Any]:
        return {
            "subscribers": events.subscriber_summaries(),
            "restored": Account.objects.filter(restored_at__isnull=False).order_by("name"),
            "most_counted": events.MOST_COUNTED,
        }


redeliver = service_view(deliveries.redeliver, "The webhook will be sent again in a moment.")


def redeliver_all(request: DeskRequest, name: str) -> HttpResponse:
    count = deliveries.redeliver_outstanding(subscriber=name, actor=request.user)
    return back(request, f"Webhooks to be sent again in a moment: {count:,}.")
