"""The pages that find a customer and erase their details."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render

from refunds.admin.shortcuts import DeskRequest, errors_shown_on, ids_from, tell
from refunds.services import erasure


class CustomerForm(forms.Form):
    customer = forms.CharField(help_text="A name, an email address or the provider's id.")


def find_customer(request: DeskRequest) -> HttpResponse:
    """A POST, so that the name stays out of the browser's history and the proxy's log."""
    form, found = CustomerForm(request.POST or None), None
    if form.is_valid():
        with errors_shown_on(form):
            found = erasure.find_customer(text=form.cleaned_data["customer"], actor=request.user)
    return render(request, "desk/people/erase.html", {"form": form, "found": found})


def erase_customer(request: DeskRequest) -> HttpResponse:
    if "uploads_alone" in request.POST:
        erasure.erase_customer(payment_ids=[], actor=request.user)
        tell(request, "The uploaded files are discarded.")
        return redirect("admin:erasure")
    ids = ids_from(request.POST.getlist("payment"), limit=erasure.MAX_PAYMENTS)
    count = erasure.erase_customer(payment_ids=ids, actor=request.user)
    tell(request, f"Erased from {count} {'refund' if count == 1 else 'refunds'}.")
    return redirect("admin:erasure")
