from uuid import UUID

from django import forms
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from refunds import configuration
from refunds.admin.batches.downloads import download
from refunds.admin.forms import show_error
from refunds.admin.site import DeskRequest, site
from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.roles import Role
from refunds.services.batches import uploads
from refunds.services.batches.hidden import HiddenRows
from refunds.services.batches.previewing import Preview
from refunds.services.batches.rows import LAYOUT, LIMITS
from refunds.spreadsheets.records import MEGABYTE

PROBLEMS_SHOWN = 200
REQUESTERS = [Role.REQUESTER]


class UploadForm(forms.Form):
    file = forms.FileField(
        label="Spreadsheet",
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx"}),
        help_text=f"CSV or XLSX, up to {LIMITS.rows:,} rows and {LIMITS.bytes // MEGABYTE} MB.",
    )


@site.form("batches/new/", name="batch_upload", roles=REQUESTERS)
def upload(request: DeskRequest) -> HttpResponse:
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" else UploadForm()
    if form.is_valid():
        file = form.cleaned_data["file"]
        try:
            upload_id = uploads.upload_file(file=file, name=file.name, actor=request.user)
            return redirect("admin:batch_preview", upload_id)
        except DeskError as error:
            show_error(form, error)
    accounts = configuration.current().accounts.items()
    context = {
        "form": form,
        "accounts": [name for name, account in accounts if account.mode != "watch"],
        "uploads": uploads.open_uploads(request.user),
    }
    return render(request, "desk/batches/upload.html", context)


@site.page("batches/new/template.csv", name="batch_template", roles=REQUESTERS)
def template(request: DeskRequest) -> HttpResponseBase:
    return download("refunds.csv", [*LAYOUT.required, "customer", "order"], [])


@site.page("batches/uploads/<uuid:upload_id>/", name="batch_preview", roles=REQUESTERS)
def preview(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    upload = uploads.own_upload(upload_id, request.user)
    if upload.batch_id and "X-Desk-Refresh" not in request.headers:
        return redirect("admin:batch", upload.batch_id)
    found = Preview(**upload.preview)
    context = {
        "upload": upload,
        "is_working": upload.state in uploads.IN_PROGRESS,
        "preview": found,
        "problems": found.problems[:PROBLEMS_SHOWN],
    }
    return render(request, "desk/batches/preview.html", context)


@site.page("batches/uploads/<uuid:upload_id>/problems.csv", name="batch_problems", roles=REQUESTERS)
def problems(request: DeskRequest, upload_id: UUID) -> HttpResponseBase:
    found = Preview(**uploads.own_upload(upload_id, request.user).preview)
    return download("problems.csv", ["line", "problem"], found.problems)


@site.action("batches/uploads/<uuid:upload_id>/rows/", name="batch_hidden_rows", roles=REQUESTERS)
def choose_rows(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    choice = request.POST.get("hidden_rows", "")
    if choice not in list(HiddenRows):
        raise InvalidInput("required", "Choose which rows you mean.")
    uploads.choose_rows(upload_id=upload_id, actor=request.user, hidden_rows=HiddenRows(choice))
    return redirect("admin:batch_preview", upload_id)


@site.action("batches/uploads/<uuid:upload_id>/confirm/", name="batch_confirm", roles=REQUESTERS)
def confirm(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    uploads.confirm_upload(upload_id=upload_id, actor=request.user)
    return redirect("admin:batch_preview", upload_id)


@site.action("batches/uploads/<uuid:upload_id>/discard/", name="batch_discard", roles=REQUESTERS)
def discard(request: DeskRequest, upload_id: UUID) -> HttpResponse:
    uploads.discard_upload(upload_id=upload_id, actor=request.user)
    return redirect("admin:batch_upload")
