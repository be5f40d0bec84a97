"""Uploading settlement reports, and seeing what became of each row."""

from datetime import date
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import admin
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern
from django.utils import dateformat, timezone
from django.utils.html import format_html

from reconciliation.models.reports import Report, ReportState, RowOutcome
from reconciliation.reports import queries
from reconciliation.reports.formats import download_hints, formats_of
from reconciliation.reports.importing import upload_report
from reconciliation.reports.withdrawing import withdraw_report
from refunds import configuration
from refunds.admin.base import MenuItem, NumberedChangeList, ReadOnlyAdmin
from refunds.admin.columns import cell, column, link
from refunds.admin.shortcuts import DeskRequest, back, download, errors_shown_on
from refunds.admin.site import site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.queries.rows import get_or_refuse, keyset_page

PAGE_SIZE = 50
_DAY = forms.DateInput({"type": "date"})


def _account_choices() -> list[tuple[str, str]]:
    choices = [(name, name) for name in _accounts_with_reports()]
    return choices if len(choices) == 1 else [("", "Choose an account"), *choices]


class UploadForm(forms.Form):
    account = forms.ChoiceField(choices=_account_choices)
    file = forms.FileField(
        help_text="The report as the provider gave it, or saved from a spreadsheet as CSV or XLSX."
    )
    first_day = forms.DateField(required=False, widget=_DAY)
    last_day = forms.DateField(
        required=False,
        widget=_DAY,
        help_text="The days that you asked the provider for. Without them, the report counts "
        "from its first row to its last.",
    )

    def clean(self) -> None:
        days = [self.cleaned_data.get(name) for name in ("first_day", "last_day")]
        if any(days) and not all(days):
            self.add_error("last_day" if days[0] else "first_day", "Give both days, or neither.")

    def days(self) -> tuple[date, date] | None:
        first, last = self.cleaned_data["first_day"], self.cleaned_data["last_day"]
        return (first, last) if first else None


def _days_covered(row: Report) -> str:
    ends = (row.starts_at, row.ends_at) if row.state == ReportState.IMPORTED else ()
    return " to ".join(dateformat.format(timezone.localtime(end), "j M Y") for end in ends)


def _brought_in(row: Report) -> str:
    person = row.uploaded_by or "the command line"
    return format_html('{} <span class="muted">by {}</span>', when(row.created_at), person)


@admin.register(Report, site=site)
class ReportAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (MenuItem("reports", "Reports", "fact_check", 60),)
    changelist = NumberedChangeList
    change_list_template = "desk/reports/list.html"
    list_select_related = ("uploaded_by",)
    list_display = (
        column("File", lambda row: link(row.file_name or "(no name)", "report", row.pk), "wide"),
        column("Account", lambda row: row.account_id, "labelled"),
        column("Covers", _days_covered, "labelled"),
        column("Rows", lambda row: f"{row.rows_read:,}", "num labelled"),
        column("Brought in", _brought_in, "labelled"),
        column("State", cell("desk/reports/state.html", "report")),
    )

    def get_urls(self) -> list[URLPattern]:
        operators = rights.IMPORT_REPORT.roles
        return [
            self.page("reports/", self.changelist_view, "reports"),
            self.form_page("reports/new/", upload, "report_upload", operators),
            self.page("reports/<uuid:report_id>/", report_page, "report"),
            self.page("reports/<uuid:report_id>/rows.csv", download_rows, "report_rows"),
            self.button(
                "reports/<uuid:report_id>/withdraw/", withdraw, "report_withdraw", operators
            ),
        ]

    def list_context(self, request: DeskRequest, changelist: Any) -> dict[str, Any]:
        return {
            "coverage": {name: queries.coverage(name) for name in _accounts_with_reports()},
            "is_busy": any(not report.is_finished for report in changelist.result_list),
        }


def upload(request: DeskRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        with errors_shown_on(form):
            report = upload_report(
                account=form.cleaned_data["account"],
                file=form.cleaned_data["file"],
                actor=request.user,
                days=form.days(),
            )
            return redirect("admin:report", report.pk)
    context = {"form": form, "download_hints": download_hints()}
    return render(request, "desk/reports/upload.html", context)


def report_page(request: DeskRequest, report_id: UUID) -> HttpResponse:
    report = get_or_refuse(Report, pk=report_id)
    context: dict[str, Any] = {"report": report}
    if report.state == ReportState.IMPORTED:
        tally = queries.tally(report)
        shown = request.GET.get("rows") or ("unmatched" if tally.unmatched else "matched")
        outcome = RowOutcome.UNMATCHED if shown == "unmatched" else RowOutcome.MATCHED
        after = request.GET.get("after", "")[:9]
        wanted = queries.lines_of(report).filter(row__outcome=outcome)
        if outcome == RowOutcome.UNMATCHED:  # Each has a case, by whose index a few are found.
            wanted = wanted.filter(row__case__isnull=False)
        lines, next_after = keyset_page(
            wanted, after=int(after) if after.isdecimal() else None, size=PAGE_SIZE, order="number"
        )
        context |= {
            "tally": tally,
            "missing": queries.missing_cases(report.account_id).count(),
            "shown": outcome.value,
            "lines": lines,
            "next_after": next_after,
        }
    return render(request, "desk/reports/report.html", context)


def withdraw(request: DeskRequest, report_id: UUID) -> HttpResponse:
    withdraw_report(report_id=report_id, actor=request.user, reason=request.POST.get("reason", ""))
    return back(request)


def download_rows(request: DeskRequest, report_id: UUID) -> StreamingHttpResponse:
    header = ["line", "date", "type", "id", "payment", "amount", "currency", "outcome", "reference"]
    rows = queries.exported_rows(get_or_refuse(Report, pk=report_id))
    return download("report-rows.csv", header, rows)


def _accounts_with_reports() -> list[str]:
    accounts = configuration.current().accounts
    return [name for name, settings in accounts.items() if formats_of(settings.provider)]
