"""Uploading settlement reports, and seeing what became of each row."""

from datetime import date
from typing import Any
from uuid import UUID

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, render

from reconciliation.models.reports import Report, ReportState, RowOutcome
from reconciliation.reports import queries
from reconciliation.reports.formats import download_hints, formats_of
from reconciliation.reports.uploads import upload_report
from refunds import configuration
from refunds.admin.forms import show_error
from refunds.admin.site import DeskRequest, Nav, found, site
from refunds.domain.errors import DeskError
from refunds.domain.roles import BACK_OFFICE, Role
from refunds.spreadsheets.writing import CSV_TYPE, csv_chunks

PAGE_SIZE = 50
_DAY = forms.DateInput({"type": "date"})


class UploadForm(forms.Form):
    account = forms.ChoiceField()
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

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        choices = [(name, name) for name in _accounts_with_reports()]
        self.fields["account"] = forms.ChoiceField(
            choices=choices if len(choices) == 1 else [("", "Choose an account"), *choices]
        )

    def clean(self) -> None:
        days = [self.cleaned_data.get(name) for name in ("first_day", "last_day")]
        if any(days) and not all(days):
            self.add_error("last_day" if days[0] else "first_day", "Give both days, or neither.")

    def days(self) -> tuple[date, date] | None:
        first, last = self.cleaned_data["first_day"], self.cleaned_data["last_day"]
        return (first, last) if first else None


@site.page("reports/", name="reports", roles=BACK_OFFICE, nav=Nav("Reports", "fact_check", 60))
def reports(request: DeskRequest) -> HttpResponse:
    newest_first = Report.objects.select_related("uploaded_by").order_by("-pk")
    page = Paginator(newest_first, PAGE_SIZE).get_page(request.GET.get("page"))
    context = {
        "coverage": {name: queries.coverage(name) for name in _accounts_with_reports()},
        "page": page,
        "is_busy": any(not report.is_finished for report in page),
    }
    return render(request, "desk/reports/list.html", context)


@site.form("reports/new/", name="report_upload", roles=[Role.OPERATOR])
def upload(request: DeskRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        try:
            report = upload_report(
                account=form.cleaned_data["account"],
                file=form.cleaned_data["file"],
                actor=request.user,
                days=form.days(),
            )
        except DeskError as error:
            show_error(form, error)
        else:
            return redirect("admin:report", report.pk)
    context = {"form": form, "download_hints": download_hints()}
    return render(request, "desk/reports/upload.html", context)


@site.page("reports/<uuid:report_id>/", name="report", roles=BACK_OFFICE)
def report_page(request: DeskRequest, report_id: UUID) -> HttpResponse:
    report = _get(report_id)
    context: dict[str, Any] = {"report": report}
    if report.state == ReportState.IMPORTED:
        tally = queries.tally(report)
        shown = request.GET.get("rows") or ("unmatched" if tally.unmatched else "matched")
        outcome = RowOutcome.UNMATCHED if shown == "unmatched" else RowOutcome.MATCHED
        after = request.GET.get("after", "")[:9]
        wanted = queries.lines_of(report).filter(
            row__outcome=outcome, number__gt=int(after) if after.isdecimal() else 0
        )
        lines = list(wanted[: PAGE_SIZE + 1])
        context |= {
            "tally": tally,
            "missing": queries.missing_cases(report.account_id).count(),
            "shown": outcome.value,
            "lines": lines[:PAGE_SIZE],
            "next_after": lines[-2].number if len(lines) > PAGE_SIZE else None,
        }
    return render(request, "desk/reports/report.html", context)


@site.page("reports/<uuid:report_id>/rows.csv", name="report_rows", roles=BACK_OFFICE)
def download_rows(request: DeskRequest, report_id: UUID) -> StreamingHttpResponse:
    header = ["line", "date", "type", "id", "payment", "amount", "currency", "outcome", "reference"]
    return StreamingHttpResponse(
        csv_chunks(header, queries.exported_rows(_get(report_id))),
        content_type=CSV_TYPE,
        headers={"Content-Disposition": 'attachment; filename="report-rows.csv"'},
    )


def _get(report_id: UUID) -> Report:
    return found(Report.objects.filter(pk=report_id), "report")


def _accounts_with_reports() -> list[str]:
    accounts = configuration.current().accounts
    return [name for name, settings in accounts.items() if formats_of(settings.provider)]
