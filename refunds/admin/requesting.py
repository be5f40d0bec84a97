"""Asking for a refund. The first press shows the payment, and the second stores the request."""

from collections.abc import Sequence
from typing import Any
from uuid import UUID

import orjson
from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from refunds import clients, configuration
from refunds.admin import approval_rules, payments
from refunds.admin.refund import get_refund
from refunds.admin.shortcuts import DeskRequest, errors_shown_on, tell
from refunds.admin.tags import as_json
from refunds.domain import adjustments, decisions
from refunds.domain.concerns import why_it_cannot_fit
from refunds.domain.errors import InvalidInput
from refunds.domain.evidence import FailedLookup
from refunds.domain.intent import MAX_REASON_LENGTH, Intent, make_intent
from refunds.domain.states import spoken
from refunds.domain.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from refunds.models import Refund
from refunds.queries.refunds import with_reference
from refunds.services import lookups, requesting
from refunds.services.requesting import Requested
from refunds.spreadsheets.amounts import read_amount
from refunds.store.payment_aggregate import payment_of

CHOICE_PREFIX = "choice_"
_MOST_CHOICES = 10
_LINKABLE = ("account", "payment", "amount", "currency")  # A link may fill these in.


class IntentForm(forms.Form):
    """What a replacement may change."""

    amount = forms.CharField(widget=forms.TextInput({"inputmode": "decimal"}))
    reason = forms.CharField(
        help_text="The approver reads this. It is kept for ever, so name no customer.",
        max_length=MAX_REASON_LENGTH,
        widget=forms.Textarea({"rows": 2}),
    )
    provider_options = forms.CharField(
        max_length=MAX_NOTE_LENGTH,
        help_text="Rarely needed. A JSON object, as in the API.",
        required=False,
        widget=forms.Textarea({"rows": 2}),
    )

    def __init__(self, *args: Any, choices: Sequence[str] = (), **kwargs: Any) -> None:
        """`choices` are the yes-or-no options that a refund of this payment must state."""
        super().__init__(*args, **kwargs)
        self.choices = choices
        for choice in choices:
            self.fields[CHOICE_PREFIX + choice] = forms.ChoiceField(
                label=f"{spoken(choice).capitalize()}?",
                choices=[("True", "Yes"), ("False", "No")],
                widget=forms.RadioSelect,
            )

    def choice_fields(self) -> list[forms.BoundField]:
        return [self[CHOICE_PREFIX + choice] for choice in self.choices]

    def clean_provider_options(self) -> dict[str, Any]:
        try:
            options = orjson.loads(self.cleaned_data["provider_options"] or "{}")
        except orjson.JSONDecodeError:
            options = None
        if not isinstance(options, dict):
            raise forms.ValidationError('Write a JSON object, such as {"name": "value"}.')
        return options

    def options(self) -> dict[str, Any]:
        chosen = {name: self.cleaned_data[CHOICE_PREFIX + name] == "True" for name in self.choices}
        return {**self.cleaned_data["provider_options"], **chosen}


def _sending_accounts() -> list[tuple[str, str]]:
    names = [(name, name) for name in configuration.current().sending_accounts]
    return names if len(names) == 1 else [("", "Choose…"), *names]


def _reason_codes() -> list[tuple[str, str]]:
    codes = configuration.current().all_reason_codes
    return [("", "None"), *((code, spoken(code).capitalize()) for code in codes)]


class CorrectionForm(IntentForm):
    account = forms.ChoiceField(choices=_sending_accounts)
    payment = forms.CharField(
        label="Payment id",
        help_text="Another payment or account always needs a person's approval.",
        max_length=MAX_NAME_LENGTH,
    )
    currency = forms.CharField(max_length=3)


class RequestForm(IntentForm):
    account = forms.ChoiceField(choices=_sending_accounts)
    payment = forms.CharField(label="Payment id", max_length=MAX_NAME_LENGTH)
    currency = forms.CharField(max_length=3)
    reason_code = forms.ChoiceField(choices=_reason_codes, required=False)
    order = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    reference = forms.CharField(max_length=MAX_NAME_LENGTH)
    customer = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    customer_email = forms.CharField(max_length=MAX_NAME_LENGTH, required=False)
    on_behalf_of = forms.CharField(
        help_text="A colleague's user name or email address. They cannot approve it.",
        max_length=MAX_NAME_LENGTH,
        required=False,
    )

    def intent(self) -> Intent:
        asked = self.cleaned_data
        texts = ("reference", "account", "payment", "reason", "on_behalf_of", "customer", "order")
        return make_intent(
            money=read_amount(asked["amount"], asked["currency"]),
            customer_email=asked["customer_email"],
            reason_code=asked["reason_code"],
            provider_options=self.options(),
            **{name: asked[name] for name in texts},
        )


def request_page(request: DeskRequest) -> HttpResponse:
    if request.method != "POST":
        own = Refund.objects.filter(requested_by=request.user)
        last_currency = own.order_by("-pk").values_list("currency", flat=True).first()
        linked = {name: request.GET[name] for name in _LINKABLE if name in request.GET}
        initial = {"currency": last_currency or "USD", **linked}
        return _render(request, {"form": RequestForm(initial=initial)})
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
    can_send = bool(configuration.current().sending_accounts)
    extra = {"can_send": can_send, "shown_payment": _payment_in(request)}
    return render(request, "desk/request.html", context | extra)


def _preview(request: DeskRequest, intent: Intent) -> dict[str, Any]:
    provider = clients.adapter_for(intent.account).capabilities
    context: dict[str, Any] = {"intent": intent, "provider": provider}
    choices: list[str] = []
    read = None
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
            read, choices = payment, payment.record.choices
            context["paid"] = paid = payments.view_of(payment)
            amounts = [each.money for each in paid.others] + [each.money for each in paid.ours]
            context["looks_alike"] = intent.money in amounts
    context |= approval_rules.preview(intent, request.user, read)
    return context | {"form": RequestForm(initial=request.POST.dict(), choices=choices)}


def _show(request: DeskRequest, requested: Requested) -> HttpResponse:
    if requested.is_new:
        tell(request, "The refund is requested.")
    else:
        tell(request, "This refund was already requested. Nothing new was made.", "info")
    return redirect("admin:refund", requested.refund.pk)


def replace_page(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    payment, options = payment_of(refund), refund.provider_options
    if refusal := decisions.why_not_replacer(payment, refund, request.user):
        raise refusal
    choices = payment.record.choices
    others = {name: value for name, value in options.items() if name not in choices}
    currency = payment.record.currency or refund.currency  # The wrong one may be why it failed.
    may_correct = decisions.why_not_correctable(payment, refund) is None
    left = adjustments.left_of(payment, refund)
    initial = {
        "account": refund.account_id,
        "payment": refund.payment_reference,
        "currency": currency,
        "amount": left.decimal if currency == left.currency else "",
        "reason": refund.reason,
        "provider_options": as_json(others) if others else "",
        **{CHOICE_PREFIX + name: str(options[name]) for name in choices if name in options},
    }
    kept = {name: initial[name] for name in ("account", "payment", "currency")}
    data = kept | request.POST.dict() if request.method == "POST" else None
    form = (CorrectionForm if may_correct else IntentForm)(data, initial=initial, choices=choices)
    if not may_correct:
        form.fields["amount"].label = f"Amount in {currency}"
    if form.is_valid():
        with errors_shown_on(form):
            asked = form.cleaned_data
            # From the page, since a correction that is no longer allowed must be refused.
            account, payment_id = (request.POST.get(n, "").strip() for n in ("account", "payment"))
            requested = requesting.replace_refund(
                refund_id=refund_id,
                actor=request.user,
                account=account or None,
                payment=payment_id or None,
                money=read_amount(asked["amount"], asked.get("currency") or currency),
                reason=asked["reason"],
                provider_options=form.options(),
            )
            return _show(request, requested)
    context = {
        "refund": refund,
        "form": form,
        "may_correct": may_correct,
        "is_mistake": decisions.is_mistake(payment, refund),
        "paid": payments.view_of(payment, beside=refund),
        "why_not": decisions.why_not_replaceable(payment, refund),
    }
    if not context["why_not"] and currency == left.currency:
        context |= approval_rules.preview_next_try(payment, refund, left, request.user)
    return render(request, "desk/refund/replace.html", context)
