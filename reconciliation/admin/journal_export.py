"""Exporting the journal to an accounting package. A warning stops the first press."""

import hashlib
import mimetypes
import tempfile
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain

from django import forms
from django.contrib import admin
from django.http import FileResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern

from reconciliation.admin.periods import PeriodForm, file_name
from reconciliation.general_ledger import exporting
from reconciliation.general_ledger.exporting import FORMATS, Export
from reconciliation.general_ledger.layouts import LAYOUTS
from reconciliation.models import JournalExport
from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, errors_shown_on, streamed_file
from refunds.admin.site import site
from refunds.domain import rights
from refunds.models import User
from refunds.spreadsheets.zipping import zip_chunks

MOST_LISTED = 20
# Entries. Fewer are written first, to learn whether they need a zip. More fit no file with a limit.
STREAMED_FROM = 12_500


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


def _download(export: Export, actor: User) -> HttpResponseBase:
    """One file as it is, and several in a zip."""
    if export.is_summary or not export.entries[STREAMED_FROM:].exists():
        with exporting.exported(export, actor=actor) as files:
            if len(files) == 1:  # An open file outlasts its folder.
                name = _name(export, files[0].currency)
                return FileResponse(files[0].path.open("rb"), as_attachment=True, filename=name)
            spool = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
            spool.writelines(_zipped(export, ((f.currency, [f.path.read_bytes()]) for f in files)))
        spool.seek(0)
        return FileResponse(spool, as_attachment=True, filename=_name(export, kind="zip"))
    exporting.require_fit(export)
    is_zip = export.format in LAYOUTS and LAYOUTS[export.format].most_lines is not None

    def chunks() -> Generator[bytes, None, None]:
        with closing(exporting.streamed(export, actor=actor)) as parts:
            if is_zip:
                yield from _zipped(export, parts)
            else:
                yield from chain.from_iterable(content for _, content in parts)

    name = _name(export, kind="zip" if is_zip else "")
    return streamed_file(
        name, chunks(), mimetypes.guess_type(name)[0] or "application/octet-stream"
    )


def _zipped(export: Export, parts: Iterable[tuple[str, Iterable[bytes]]]) -> Iterator[bytes]:
    return zip_chunks(
        (_name(export, f"{number:04}", currency), content)
        for number, (currency, content) in enumerate(parts, 1)
    )


def _name(export: Export, *parts: str, kind: str = "") -> str:
    stem = "-".join(filter(None, ("journal", export.account, export.format, *parts)))
    kind = kind or ("beancount" if export.format == "beancount" else "csv")
    return file_name(stem, export.period, kind)


@admin.register(JournalExport, site=site)
class JournalExportAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles

    def get_urls(self) -> list[URLPattern]:
        return [self.form_page("journal/export/", export_page, "export_journal")]
