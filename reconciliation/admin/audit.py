"""For the auditor: a period's refunds, an evidence pack, and the system audit log."""

import tempfile

from django import forms
from django.core.paginator import Paginator
from django.http import FileResponse, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render

from reconciliation.admin.periods import READERS, PeriodForm, download
from reconciliation.exports import audit_log, evidence_pack, refunds
from refunds.admin.forms import show_error
from refunds.admin.site import DeskRequest, Nav, site
from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.roles import Role
from refunds.domain.text import MAX_NAME_LENGTH

PAGE_SIZE = 50
LOG_READERS = (Role.AUDITOR, Role.ADMIN)


class SampleForm(PeriodForm):
    size = forms.IntegerField(
        label="How many", required=False, min_value=1, max_value=evidence_pack.MAX_SAMPLE
    )
    seed = forms.CharField(
        required=False,
        max_length=MAX_NAME_LENGTH,
        help_text="Any text of your choosing. The same seed draws the same refunds.",
    )
    references = forms.CharField(
        label="Also these references",
        required=False,
        widget=forms.Textarea({"rows": 4}),
        help_text="One on each line, from any period.",
    )


class LogForm(PeriodForm):
    q = forms.CharField(label="Person, subject or action", required=False, max_length=200)


@site.form("audit/", name="audit", roles=READERS, nav=Nav("Audit", "verified", 72))
def audit_page(request: DeskRequest) -> HttpResponseBase:
    """The sample is posted only because it can be too long for an address. Nothing changes."""
    form = SampleForm(request.POST if request.method == "POST" else request.GET)
    if request.method == "POST" and form.is_valid():
        try:
            return _pack(form)
        except DeskError as error:
            show_error(form, error)
    return render(request, "desk/books/audit.html", {"form": form})


@site.page("audit/refunds/", name="audit_refunds", roles=READERS)
def refunds_file(request: DeskRequest) -> StreamingHttpResponse:
    form = PeriodForm(request.GET)
    period = form.period()
    rows = refunds.rows(refunds.of_period(period, form.cleaned_data["account"]))
    as_workbook = request.GET.get("as") == "xlsx"
    return download("refunds", period, refunds.HEADER, rows, as_workbook=as_workbook)


@site.page("audit/log/", name="audit_log", roles=LOG_READERS, nav=Nav("Audit log", "history", 73))
def log_page(request: DeskRequest) -> HttpResponse | StreamingHttpResponse:
    form = LogForm(request.GET)
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        period, text = form.period(), form.cleaned_data["q"]
        if request.GET.get("as") == "csv":
            return download("audit-log", period, audit_log.HEADER, audit_log.rows(period, text))
        entries = audit_log.entries(period, text).order_by("-pk")
        context["page"] = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page"))
    return render(request, "desk/books/log.html", context)


def _pack(form: SampleForm) -> FileResponse:
    asked = form.cleaned_data
    sample = evidence_pack.named(
        [line for line in asked["references"].splitlines() if line.strip()]
    )
    if asked["size"]:
        population = refunds.of_period(form.period(), asked["account"])
        sample |= evidence_pack.drawn(population, size=asked["size"], seed=asked["seed"])
    if not sample:
        why = "These days have no refunds." if asked["size"] else "Give a number, or references."
        raise InvalidInput("required", why, field="size")
    file = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    evidence_pack.write_pack(file, sample)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="evidence-pack.zip")
