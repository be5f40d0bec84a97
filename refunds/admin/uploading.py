from uuid import UUID

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from refunds import configuration
from refunds.admin.shortcuts import DeskRequest, download, errors_shown_on
from refunds.domain.errors import InvalidInput
from refunds.services.batches import progress, uploads
from refunds.services.batches.previewing import Preview
from refunds.services.batches.rows import LAYOUT, LIMITS, HiddenRows
from refunds.spreadsheets.records import MEGABYTE

PROBLEMS_SHOWN = 200


class UploadForm(forms.Form):
    file = forms.FileField(
        label="Spreadsheet",
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}),
        help_text=f"CSV or XLSX, up to {LIMITS.rows:,} rows and {LIMITS.bytes // MEGABYTE} MB.",
    )


def upload(request: DeskRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        with errors_shown_on(form):
            upload_id = uploads.upload_file(file=file, name=file.name, actor=request.user)
            return redirect("admin:batch_preview", upload_id)
    context = {
        "form": form,
        "accounts": configuration.current().sending_accounts,
        "uploads": uploads.open_uploads(request.user),
    }
    return render(request, "desk/batches/upload.html", context)


def template(request: DeskRequest) -> HttpResponseBase:
    return download("refunds.csv", [*LAYOUT.required, "customer", "order"], [])


def preview(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    upload = uploads.own_upload(upload_id, request.user)
    if upload.batch_id and "X-Desk-Refresh" not in request.headers:
        return redirect("admin:batch", upload.batch_id)
    found = Preview(**upload.preview)
    context = {
        "upload": upload,
        "is_working": upload.state in uploads.IN_PROGRESS,
        "progress": progress.of(upload),
        "preview": found,
        "problems": found.problems[:PROBLEMS_SHOWN],
    }
    return render(request, "desk/batches/preview.html", context)


def problems(request: DeskRequest, upload_id: UUID) -> HttpResponseBase:
    found = Preview(**uploads.own_upload(upload_id, request.user).preview)
    return download("problems.csv", ["line", "problem"], found.problems)


def choose_rows(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    choice = request.POST.get("hidden_rows", "")
    if choice not in list(HiddenRows):
        raise InvalidInput("required", "Choose which rows you mean.")
    uploads.choose_rows(upload_id=upload_id, actor=request.user, hidden_rows=HiddenRows(choice))
    return redirect("admin:batch_preview", upload_id)


def confirm(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    uploads.confirm_upload(upload_id=upload_id, actor=request.user)
    return redirect("admin:batch_preview", upload_id)


def discard(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    uploads.discard_upload(upload_id=upload_id, actor=request.user)
    return redirect("admin:batch_upload")
