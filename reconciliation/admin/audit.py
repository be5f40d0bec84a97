"""For the auditor: a period's refunds, an evidence pack, and the system audit log."""

import tempfile
from itertools import chain
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import FileResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import render
from django.urls import URLPattern

from reconciliation.admin.periods import PeriodFilter, PeriodForm, file_name
from reconciliation.exports import audit_log, evidence_pack, outside, refunds
from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.columns import cell, column
from refunds.admin.shortcuts import DeskRequest, download, errors_shown_on
from refunds.admin.site import site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.domain.errors import InvalidInput
from refunds.domain.text import MAX_NAME_LENGTH
from refunds.models import AuditEntry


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
        help_text="One on each line, from any period. For an outside refund, the provider's id.",
    )


class LogForm(PeriodForm):
    q = forms.CharField(label="Person, subject or action", required=False, max_length=200)


class LogFilter(PeriodFilter):
    form_class = LogForm

    def matching(self) -> QuerySet[AuditEntry]:
        return audit_log.entries(self.form.period(), self.form.cleaned_data["q"])


@admin.register(AuditEntry, site=site)
class AuditAdmin(ReadOnlyAdmin):
    roles = rights.READ_AUDIT_LOG.roles
    menu = (
        MenuItem("audit_log", "Audit log", "history", 73),
        MenuItem("audit", "Audit", "verified", 72, rights.READ_BACK_OFFICE.roles),
    )
    change_list_template = "desk/books/log.html"
    list_filter = (LogFilter,)
    list_display = (
        column("When", lambda row: when(row.created_at), "nowrap"),
        column("Who", lambda row: row.actor, "labelled"),
        column("About", lambda row: row.subject, "wide"),
        column("What", cell("desk/books/log_entry.html", "entry"), "wide"),
    )

    def get_urls(self) -> list[URLPattern]:
        back_office = rights.READ_BACK_OFFICE.roles
        return [
            self.form_page("audit/", audit_page, "audit", back_office),
            self.page("audit/refunds/", refunds_file, "audit_refunds", back_office),
            self.page("audit/log/", self.changelist_view, "audit_log"),
        ]

    def changelist_view(self, request: Any, extra_context: Any = None) -> Any:
        if request.GET.get("as") == "csv" and (form := LogForm(request.GET)).is_valid():
            rows = audit_log.rows(form.period(), form.cleaned_data["q"])
            return download(file_name("audit-log", form.period()), audit_log.HEADER, rows)
        return super().changelist_view(request, extra_context)


def audit_page(request: DeskRequest) -> HttpResponseBase:
    """The sample is posted only because it can be too long for an address. Nothing changes."""
    form = SampleForm(request.POST if request.method == "POST" else request.GET)
    if "as" in request.POST:
        days = PeriodForm(request.POST)
        if days.is_valid():
            return _refunds(days, request.POST["as"])
    elif request.method == "POST" and form.is_valid():
        with errors_shown_on(form):
            return _pack(form)
    return render(request, "desk/books/audit.html", {"form": form})


def refunds_file(request: DeskRequest) -> StreamingHttpResponse:
    return _refunds(PeriodForm(request.GET), request.GET.get("as"))


def _refunds(form: PeriodForm, kind: object) -> StreamingHttpResponse:
    period, account = form.period(), form.cleaned_data["account"]
    ours, others = refunds.of_period(period, account), outside.of_period(period, account)
    rows = chain(refunds.rows(ours), outside.rows(others))
    ending = "xlsx" if kind == "xlsx" else "csv"
    return download(file_name("refunds", period, ending), refunds.HEADER, rows, "refunds")


def _pack(form: SampleForm) -> FileResponse:
    asked = form.cleaned_data
    references = [line for line in asked["references"].splitlines() if line.strip()]
    sample = evidence_pack.named(references)
    choice: dict[str, object] = {"named": sorted(sample)}
    if asked["size"]:
        days = form.period(), asked["account"]
        ours, others = refunds.of_period(*days), outside.of_period(*days)
        drawn = evidence_pack.drawn(ours, others, size=asked["size"], seed=asked["seed"])
        terms = ("seed", "size", "first_day", "last_day", "account")
        choice |= {**{name: asked[name] for name in terms}, "drawn": sorted(drawn)}
        sample |= drawn
    if not sample:
        why = "These days have no refunds." if asked["size"] else "Give a number, or references."
        raise InvalidInput("required", why, field="size")
    file = tempfile.TemporaryFile()  # noqa: SIM115  The response closes it.
    evidence_pack.write_pack(file, sample, choice=choice)
    file.seek(0)
    return FileResponse(file, as_attachment=True, filename="evidence-pack.zip")
