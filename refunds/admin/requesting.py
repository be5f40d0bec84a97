"""Asking for a refund. The first press shows the payment, and the second stores the request."""

from typing import Any
from uuid import UUID

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from refunds import clients, configuration
from refunds.admin import payments
from refunds.admin.forms import errors_shown_on
from refunds.admin.intent_forms import CHOICE_PREFIX, IntentForm, RequestForm
from refunds.admin.refund import get_refund
from refunds.admin.site import DeskRequest
from refunds.admin.tags import as_json
from refunds.domain import decisions
from refunds.domain.concerns import why_it_cannot_fit
from refunds.domain.errors import InvalidInput
from refunds.domain.evidence import FailedLookup
from refunds.domain.intent import Intent
from refunds.models import Refund
from refunds.queries.refunds import with_reference
from refunds.services import lookups, requesting
from refunds.services.requesting import Requested
from refunds.spreadsheets.amounts import read_amount
from refunds.store.payment_aggregate import payment_of

_MOST_CHOICES = 10


def request_page(request: DeskRequest) -> HttpResponse:
    if request.method != "POST":
        last_currency = Refund.objects.order_by("-pk").values_list("currency", flat=True).first()
        return _render(request, {"form": RequestForm(initial={"currency": last_currency or "USD"})})
    # A payment's choices are asked for only while that payment is the one in the form.
    is_same = request.POST.get("shown_payment") == _payment_in(request)
    choices = request.POST.get("choices", "").split()[:_MOST_CHOICES] if is_same else []
    form = RequestForm(request.POST, choices=choices)
    if form.is_valid():
        with errors_shown_on(form):
            intent = form.intent()
            requesting.validate(intent)
            was_shown = is_same and request.POST.get("shown_money") == str(intent.money)
            # A reference that is taken stores nothing: it is the same request, or refused.
            if was_shown or Refund.objects.filter(with_reference(intent.reference)).exists():
                return _show(request, requesting.request_refund(intent=intent, actor=request.user))
            return _render(request, _preview(request, intent))
    return _render(request, {"form": form})


def _payment_in(request: DeskRequest) -> str:
    return f"{request.POST.get('account')} {request.POST.get('payment', '').strip()}"


def _render(request: DeskRequest, context: dict[str, Any]) -> HttpResponse:
    accounts = configuration.current().accounts.values()
    can_send = any(account.mode != "watch" for account in accounts)
    extra = {"can_send": can_send, "shown_payment": _payment_in(request)}
    return render(request, "desk/request.html", context | extra)


def _preview(request: DeskRequest, intent: Intent) -> dict[str, Any]:
    provider = clients.adapter_for(intent.account).capabilities
    context: dict[str, Any] = {"intent": intent, "provider": provider}
    choices: list[str] = []
    if provider.has_lookup:
        payment = lookups.look_up_payment(
            account=intent.account, payment_id=intent.payment, options=intent.provider_options
        )
        if isinstance(payment, FailedLookup):
            if payment.no_such_payment:
                message = f"{provider.label} has no such payment in {intent.account}."
                raise InvalidInput("no_such_payment", message, field="payment")
            context["failure"] = payment.detail
        else:
            draft = Refund(amount_minor=intent.money.minor, currency=intent.money.currency)
            if why := why_it_cannot_fit(payment, draft):
                raise InvalidInput("does_not_fit", why, field="amount")
            choices = payment.record.choices
            context["paid"] = paid = payments.view_of(payment)
            amounts = [each.money for each in paid.others] + [each.money for each in paid.ours]
            context["looks_alike"] = intent.money in amounts
    return context | {"form": RequestForm(initial=request.POST.dict(), choices=choices)}


def _show(request: DeskRequest, requested: Requested) -> HttpResponse:
    if requested.is_new:
        messages.success(request, "The refund is requested.")
    else:
        messages.info(request, "This refund was already requested. Nothing new was made.")
    return redirect("admin:refund", requested.refund.pk)


def replace_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    payment, options = payment_of(refund), refund.provider_options
    if refusal := decisions.why_not_replacer(payment, refund, request.user):
        raise refusal
    choices = payment.record.choices
    others = {name: value for name, value in options.items() if name not in choices}
    currency = payment.record.currency or refund.currency  # The wrong one may be why it failed.
    initial = {
        "amount": refund.money.decimal if currency == refund.currency else "",
        "reason": refund.reason,
        "provider_options": as_json(others) if others else "",
        **{CHOICE_PREFIX + name: str(options[name]) for name in choices if name in options},
    }
    data = request.POST if request.method == "POST" else None
    form = IntentForm(data, initial=initial, choices=choices)
    form.fields["amount"].label = f"Amount in {currency}"
    if form.is_valid():
        with errors_shown_on(form):
            requested = requesting.replace_refund(
                refund_id=refund_id,
                actor=request.user,
                money=read_amount(form.cleaned_data["amount"], currency),
                reason=form.cleaned_data["reason"],
                provider_options=form.options(),
            )
            return _show(request, requested)
    context = {
        "refund": refund,
        "form": form,
        "paid": payments.view_of(payment, beside=refund),
        "why_not": decisions.why_not_replaceable(payment, refund),
    }
    return render(request, "desk/refund/replace.html", context)
