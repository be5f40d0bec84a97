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
from refunds.models import Adjustment, ProviderRefund
from refunds.services import adjustments, requesting
from refunds.spreadsheets.amounts import read_amount
from refunds.store.payment_aggregate import payment_of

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


class _BalancePage:
    """A form beside a refund's balance and its payment."""

    def __init__(self, request: DeskRequest, refund_id: UUID) -> None:
        self.request, self.refund = request, get_refund(refund_id)
        self.posted = request.POST if request.method == "POST" else None
        self.payment = payment_of(self.refund)
        self.balance = balance.view_of(self.payment, self.refund, request.user)

    def render(self, **context: Any) -> HttpResponse:
        paid = payments.view_of(self.payment, beside=self.refund)
        context |= {"refund": self.refund, "balance": self.balance, "paid": paid}
        return render(self.request, "desk/balance/form.html", context)


def record(request: DeskRequest, refund_id: UUID, kind: str) -> HttpResponse:
    if kind not in _WORDING:
        raise NotFound("not_found", "There is no such kind of adjustment.")
    page = _BalancePage(request, refund_id)
    payment, least = page.payment, Money(1, page.balance.size.currency)
    outside = [
        row
        for row in payment.provider_refunds
        if kind == AdjustmentKind.PAID_ANOTHER_WAY and not why_not_applicable(payment, row, least)
    ]
    form = AdjustmentForm(page.posted, most=page.balance.size, kind=kind, outside=outside)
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
    return page.render(
        form=form,
        heading=heading,
        meaning=f"{meaning} The balance changes once a second person confirms it.",
        submit="Record it",
        why_not=why_not_adjustable(payment, page.refund, kind),
    )


def pay_rest(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    page = _BalancePage(request, refund_id)
    payment, refund, most = page.payment, page.refund, page.balance.size
    form = AmountForm(page.posted, most=most)
    if form.is_valid():
        with errors_shown_on(form):
            money = read_amount(form.cleaned_data["amount"], most.currency)
            asked = requesting.pay_the_rest(refund_id=refund_id, actor=request.user, money=money)
            done = "The rest is requested" if asked.is_new else "The rest was requested already"
            tell(request, f"{done}. {STATE_LABELS[asked.refund.state][0]}.")
            return redirect("admin:refund", asked.refund.pk)
    return page.render(
        form=form,
        heading="Pay the rest",
        meaning="A reference is paid once, so this requests a linked refund of the same payment. "
        "Once it is approved, the money moves, and counts as paid here.",
        submit="Request the rest",
        why_not=balance.why_no_rest(payment, refund, request.user),
        **approval_rules.preview_next_try(payment, refund, most, request.user, is_rest=True),
    )


def confirm(request: DeskRequest, adjustment_id: UUID) -> HttpResponse:
    adjustments.confirm_adjustment(
        adjustment_id=adjustment_id, actor=request.user, seen=request.POST.get("seen")
    )
    return back(request, "The adjustment is confirmed.")


dismiss = service_view(adjustments.dismiss_adjustment, "The adjustment is dismissed.")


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
