"""Settling a balance: recording an adjustment, a second person's word on it, paying the rest."""

from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern

from refunds import clock
from refunds.admin import approval_rules, balance, payments
from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.refund import get_refund
from refunds.admin.shortcuts import DeskRequest, back, errors_shown_on, service_view, tell
from refunds.admin.site import site
from refunds.admin.tags import STATE_LABELS
from refunds.domain import rights
from refunds.domain.adjustments import (
    MOVES_MONEY,
    Method,
    why_not_adjustable,
    why_not_applicable,
)
from refunds.domain.balance import AdjustmentKind
from refunds.domain.errors import NotFound
from refunds.domain.money import Money
from refunds.domain.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from refunds.models import Adjustment, ProviderRefund, Refund
from refunds.services import adjustments, requesting
from refunds.spreadsheets.amounts import read_amount
from refunds.store.payment_aggregate import PaymentAggregate, payment_of

# By kind: the form's heading, and what recording it says.
_WORDING: dict[str, tuple[str, str]] = {
    AdjustmentKind.PAID_ANOTHER_WAY: (
        "Paid another way",
        "The customer has had this money, but not through the desk. Recording it pays nothing.",
    ),
    AdjustmentKind.WAIVED: ("Waive what is owed", "The customer will not get this money."),
    AdjustmentKind.RECOVERED: (
        "Recovered from the customer",
        "The customer has given this money back. Recording it collects nothing.",
    ),
    AdjustmentKind.WRITTEN_OFF: (
        "Write off what was overpaid",
        "The customer keeps this money, and the books take it as a loss.",
    ),
}


class AmountForm(forms.Form):
    amount = forms.CharField(widget=forms.TextInput({"inputmode": "decimal"}))

    def __init__(self, data: Any, *, most: Money) -> None:
        super().__init__(data, initial={"amount": most.decimal})
        self.fields["amount"].label = f"Amount in {most.currency}"
        self.fields["amount"].help_text = f"At most {most}."


class AdjustmentForm(AmountForm):
    method = forms.ChoiceField(label="How did the money move?", widget=forms.RadioSelect)
    external_reference = forms.CharField(
        label="The bank's or the voucher's reference", max_length=MAX_NAME_LENGTH, required=False
    )
    date = forms.DateField(widget=forms.DateInput({"type": "date"}, format="%Y-%m-%d"))
    note = forms.CharField(
        help_text="Why, and how another person can check it. "
        "This is kept for ever: leave out the customer's name and email.",
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 3}),
    )

    def __init__(self, data: Any, *, most: Money, kind: str, outside: list[ProviderRefund]) -> None:
        super().__init__(data, most=most)
        self.initial["date"] = clock.local_date(clock.now())
        self.fields["method"].choices = [  # type: ignore[attr-defined]
            (Method.BANK_TRANSFER.value, "Bank transfer"),
            (Method.STORE_CREDIT.value, "Store credit"),
            *(
                (
                    f"{Method.OUTSIDE_REFUND} {row.provider_id}",
                    f"Outside refund {row.provider_id}, of {row.money}",
                )
                for row in outside
            ),
            (Method.OTHER.value, "Some other way"),
        ]
        if kind not in MOVES_MONEY:
            del self.fields["method"], self.fields["external_reference"]

    def terms(self, currency: str) -> dict[str, Any]:
        terms = dict(self.cleaned_data)
        terms["amount"] = read_amount(terms["amount"], currency).decimal
        terms["method"], _, outside_id = terms.get("method", "").partition(" ")
        return terms | ({"external_reference": outside_id} if outside_id else {})


def record(request: DeskRequest, refund_id: UUID, kind: str) -> HttpResponse:
    if kind not in _WORDING:
        raise NotFound("not_found", "There is no such kind of adjustment.")
    refund = get_refund(refund_id)
    payment = payment_of(refund)
    shown = balance.view_of(payment, refund, request.user)
    least = Money(1, shown.size.currency)
    outside = [
        row
        for row in payment.provider_refunds
        if kind == AdjustmentKind.PAID_ANOTHER_WAY and not why_not_applicable(payment, row, least)
    ]
    form = AdjustmentForm(_posted(request), most=shown.size, kind=kind, outside=outside)
    if form.is_valid():
        with errors_shown_on(form):
            recorded = adjustments.record_adjustment(
                refund_id=refund_id, actor=request.user, kind=kind, **form.terms(least.currency)
            )
            if recorded.is_new:
                tell(request, "It is recorded. A second person must confirm it.")
            else:
                tell(request, "That was recorded already, so nothing was added.", "info")
            return redirect("admin:refund", refund_id)
    heading, meaning = _WORDING[kind]
    return _form_page(
        request,
        payment,
        refund,
        form=form,
        balance=shown,
        heading=heading,
        meaning=f"{meaning} The balance changes once a second person confirms it.",
        submit="Record it",
        why_not=why_not_adjustable(payment, refund, kind),
    )


def pay_rest(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    payment = payment_of(refund)
    shown = balance.view_of(payment, refund, request.user)
    form = AmountForm(_posted(request), most=shown.size)
    if form.is_valid():
        with errors_shown_on(form):
            money = read_amount(form.cleaned_data["amount"], shown.size.currency)
            asked = requesting.pay_the_rest(refund_id=refund_id, actor=request.user, money=money)
            done = "The rest is requested" if asked.is_new else "The rest was requested already"
            tell(request, f"{done}. {STATE_LABELS[asked.refund.state][0]}.")
            return redirect("admin:refund", asked.refund.pk)
    return _form_page(
        request,
        payment,
        refund,
        form=form,
        balance=shown,
        heading="Pay the rest",
        meaning="A reference is paid once, so this requests a linked refund of the same payment. "
        "Once it is approved, the money moves, and counts as paid here.",
        submit="Request the rest",
        why_not=balance.why_no_rest(payment, refund, request.user),
        **approval_rules.preview_next_try(payment, refund, shown.size, request.user, is_rest=True),
    )


def confirm(request: DeskRequest, adjustment_id: UUID) -> HttpResponse:
    adjustments.confirm_adjustment(
        adjustment_id=adjustment_id, actor=request.user, seen=request.POST.get("seen")
    )
    return back(request, "The adjustment is confirmed.")


dismiss = service_view(adjustments.dismiss_adjustment, "The adjustment is dismissed.")


def _posted(request: DeskRequest) -> Any:
    return request.POST if request.method == "POST" else None


def _form_page(
    request: DeskRequest, payment: PaymentAggregate, refund: Refund, **context: Any
) -> HttpResponse:
    context |= {"refund": refund, "paid": payments.view_of(payment, beside=refund)}
    return render(request, "desk/balance/form.html", context)


@admin.register(Adjustment, site=site)
class AdjustmentAdmin(ReadOnlyAdmin):
    def get_urls(self) -> list[URLPattern]:
        refund, one = "refunds/<uuid:refund_id>/", "adjustments/<uuid:adjustment_id>/"
        recorders = rights.RECORD_ADJUSTMENT.roles
        return [
            self.form_page(f"{refund}adjust/<slug:kind>/", record, "adjust", recorders),
            self.form_page(f"{refund}pay-the-rest/", pay_rest, "pay_rest", rights.REPLACE.roles),
            self.button(f"{one}confirm/", confirm, "adjustment_confirm", rights.CONFIRM.roles),
            self.button(f"{one}dismiss/", dismiss, "adjustment_dismiss", rights.DISMISS.roles),
        ]
