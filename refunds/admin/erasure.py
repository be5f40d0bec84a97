from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from refunds.admin.forms import ids_from, show_error
from refunds.admin.site import DeskRequest
from refunds.domain.errors import DeskError
from refunds.services import erasure


class CustomerForm(forms.Form):
    customer = forms.CharField(help_text="A name, an email address or the provider's id.")


def find(request: DeskRequest) -> HttpResponse:
    """A POST, so that the name stays out of the browser's history and the proxy's log."""
    form, found = CustomerForm(request.POST or None), None
    if form.is_valid():
        try:
            found = erasure.find_customer(text=form.cleaned_data["customer"], actor=request.user)
        except DeskError as error:
            show_error(form, error)
    return render(request, "desk/people/erase.html", {"form": form, "found": found})


def erase(request: DeskRequest) -> HttpResponse:
    if "uploads_alone" in request.POST:
        erasure.erase_customer(payment_ids=[], actor=request.user)
        messages.success(request, "The uploaded files are discarded.")
        return redirect("admin:erasure")
    ids = ids_from(request.POST.getlist("payment"), limit=erasure.MAX_PAYMENTS)
    count = erasure.erase_customer(payment_ids=ids, actor=request.user)
    messages.success(request, f"Erased from {count} {'refund' if count == 1 else 'refunds'}.")
    return redirect("admin:erasure")
