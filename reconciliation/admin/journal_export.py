"""Exporting the journal to an accounting package. A warning stops the first press."""

import hashlib
import tempfile
import zipfile

from django import forms
from django.contrib import admin
from django.http import FileResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern

from reconciliation.admin.periods import PeriodForm, file_name
from reconciliation.general_ledger import exporting
from reconciliation.general_ledger.exporting import FORMATS, Export
from reconciliation.models import JournalExport
from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, errors_shown_on
from refunds.admin.site import site
from refunds.domain import rights
from refunds.models import User

MOST_LISTED = 20


class ExportForm(PeriodForm):
    format = forms.ChoiceField(choices=list(FORMATS.items()))
    summary = forms.BooleanField(label="Sum by day", required=False)

    def export(self) -> Export:
        period, asked = self.period(), self.cleaned_data
        return Export(period, asked["format"], asked["summary"], asked["account"])


def export_page(request: DeskRequest) -> HttpResponseBase:
    past = list(JournalExport.objects.select_related("exported_by").order_by("-pk")[:MOST_LISTED])
    asked = (request.POST if request.method == "POST" else request.GET).copy()
    asked.setdefault("format", past[0].format if past else "csv")
    form, warnings, seen = ExportForm(asked), [], ""
    if request.method == "POST" and form.is_valid():
        export = form.export()
        warnings = list(exporting.warnings(export))
        # Consent covers these warnings alone, so a second press after a download warns again.
        shown = (export, warnings, exporting.earlier_exports(export).count())
        seen = hashlib.sha256(repr(shown).encode()).hexdigest()
        if not warnings or asked.get("seen") == seen:
            with errors_shown_on(form):
                return _download(export, request.user)
    listed = [(each, FORMATS[each.format]) for each in past]
    context = {"form": form, "warnings": warnings, "seen": seen, "past": listed}
    return render(request, "desk/books/export.html", context)


def _download(export: Export, actor: User) -> FileResponse:
    """One file as it is, and several in a zip."""
    kind = "beancount" if export.format == "beancount" else "csv"
    stem = "-".join(filter(None, ("journal", export.account, export.format)))

    def name(*parts: str, kind: str = kind) -> str:
        return file_name("-".join(filter(None, (stem, *parts))), export.period, kind)

    with exporting.exported(export, actor=actor) as files:
        if len(files) == 1:  # An open file outlasts its folder.
            only = files[0].path.open("rb")
            return FileResponse(only, as_attachment=True, filename=name(files[0].currency))
        spool = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        with zipfile.ZipFile(spool, "w", zipfile.ZIP_DEFLATED) as archive:
            for number, file in enumerate(files, 1):
                archive.write(file.path, name(f"{number:04}", file.currency))
        spool.seek(0)
        return FileResponse(spool, as_attachment=True, filename=name(kind="zip"))


@admin.register(JournalExport, site=site)
class JournalExportAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles

    def get_urls(self) -> list[URLPattern]:
        return [self.form_page("journal/export/", export_page, "export_journal")]
