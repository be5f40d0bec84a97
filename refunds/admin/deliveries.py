"""The log of outbound webhooks."""

from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin.site import DeskRequest, Nav, back, site
from refunds.domain.errors import InvalidInput
from refunds.domain.roles import Role
from refunds.models import Account, DeliveryStatus
from refunds.outbound import deliveries
from refunds.queries import events

PAGE_SIZE = 50


class Filters(forms.Form):
    status = forms.ChoiceField(choices=[(each, each) for each in DeliveryStatus], required=False)
    pk__lt = forms.UUIDField(required=False)


@site.page(
    "deliveries/",
    name="deliveries",
    roles=(*deliveries.REDELIVERERS, Role.AUDITOR),
    nav=Nav("Webhooks", "webhook", 85),
)
def log(request: DeskRequest) -> HttpResponse:
    form = Filters({"status": request.GET.get("status"), "pk__lt": request.GET.get("before")})
    if not form.is_valid():
        raise InvalidInput("invalid", "This address has an unknown status or page.")
    filters = {name: value for name, value in form.cleaned_data.items() if value}
    found = list(events.deliveries(**filters).order_by("-pk")[: PAGE_SIZE + 1])
    context = {
        "subscribers": events.standings(),
        "restored": Account.objects.filter(restored_at__isnull=False).order_by("name"),
        "most_counted": events.MOST_COUNTED,
        "deliveries": found[:PAGE_SIZE],
        "before": found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None,
        "statuses": list(DeliveryStatus),
        "status": filters.get("status"),
        "may_redeliver": request.user.has_role(*deliveries.REDELIVERERS),
    }
    return render(request, "desk/deliveries/log.html", context)


@site.action(
    "deliveries/<uuid:delivery_id>/redeliver/", name="redeliver", roles=deliveries.REDELIVERERS
)
def redeliver(request: DeskRequest, delivery_id: UUID) -> HttpResponse:
    deliveries.redeliver(delivery_id=delivery_id, actor=request.user)
    return back(request, "The webhook will be sent again in a moment.")


@site.action(
    "subscribers/<slug:name>/redeliver/", name="redeliver_all", roles=deliveries.REDELIVERERS
)
def redeliver_all(request: DeskRequest, name: str) -> HttpResponse:
    count = deliveries.redeliver_outstanding(subscriber=name, actor=request.user)
    return back(request, f"Webhooks to be sent again in a moment: {count:,}.")
