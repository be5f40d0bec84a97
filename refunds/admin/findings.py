"""Recording a finding, a second person's word on it, and its attachments."""

from io import BytesIO
from uuid import UUID

from django import forms
from django.contrib import admin, messages
from django.http import FileResponse, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern

from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.refund import get_refund
from refunds.admin.shortcuts import DeskRequest, back, errors_shown_on, ids_from, service_view
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.findings import why_no_finding
from refunds.domain.text import MAX_NAME_LENGTH, MAX_NOTE_LENGTH
from refunds.models import Attachment, Claim, Finding
from refunds.queries.rows import get_or_refuse
from refunds.services import findings
from refunds.services.findings import MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS
from refunds.store.payment_aggregate import payment_of


class _ManyFiles(forms.FileInput):
    allow_multiple_selected = True


class FindingForm(forms.Form):
    outcome = forms.ChoiceField(
        label="What did you find?",
        choices=[
            (Claim.MADE.value, "The refund was made"),
            (Claim.NOT_MADE.value, "The refund was not made"),
        ],
        widget=forms.RadioSelect,
    )
    provider_refund_id = forms.CharField(
        label="The provider's id for the refund",
        help_text="Needed if it was made. Otherwise leave it empty.",
        max_length=MAX_NAME_LENGTH,
        required=False,
    )
    evidence = forms.CharField(
        help_text="Where you looked and who told you, so that another person can check it. "
        "This is kept for ever: leave out the customer's name and email.",
        max_length=MAX_NOTE_LENGTH,
        widget=forms.Textarea({"rows": 4}),
    )
    attachments = forms.Field(
        help_text=f"Up to {MAX_ATTACHMENTS} files of {MAX_ATTACHMENT_BYTES >> 20} MB each.",
        required=False,
        widget=_ManyFiles,
    )

    def clean_attachments(self) -> list[tuple[str, bytes]]:
        """Reads just enough of too much for the service to refuse it."""
        files = self.cleaned_data["attachments"][: MAX_ATTACHMENTS + 1]
        return [(each.name, each.read(MAX_ATTACHMENT_BYTES + 1)) for each in files]


def record(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = get_refund(refund_id)
    form = FindingForm(request.POST, request.FILES) if request.method == "POST" else FindingForm()
    if form.is_valid():
        with errors_shown_on(form):
            ticked = request.POST.getlist("replaces")
            findings.record_finding(
                refund_id=refund_id,
                actor=request.user,
                replaces=ids_from(ticked, limit=1)[0] if ticked else None,
                **form.cleaned_data,
            )
            messages.success(request, "Your finding is recorded. A second person must confirm it.")
            return redirect("admin:refund", refund_id)
    payment = payment_of(refund)
    context = {
        "refund": refund,
        "form": form,
        "provider": payment.capabilities,
        "why_not": why_no_finding(payment, refund),
        "waiting": findings.waiting_finding(refund),
        "lost_files": bool(request.FILES),
    }
    return render(request, "desk/refund/finding.html", context)


confirm = service_view(findings.confirm_finding, "The finding is confirmed.")
dismiss = service_view(findings.dismiss_finding, "The finding is dismissed.")
confirm_retraction = service_view(findings.confirm_retraction, "The finding is retracted.")
dismiss_retraction = service_view(findings.dismiss_retraction, "The finding stands.")


def retract(request: DeskRequest, finding_id: UUID) -> HttpResponse:
    note = request.POST.get("note", "")
    findings.propose_retraction(finding_id=finding_id, actor=request.user, note=note)
    return back(request, "A second person must agree before the finding is retracted.")


def download(request: DeskRequest, attachment_id: UUID) -> FileResponse:
    """Always saved and never shown, so that a file's script cannot run as this site."""
    attachment = get_or_refuse(Attachment, pk=attachment_id)
    return FileResponse(
        BytesIO(attachment.content),
        as_attachment=True,
        filename=attachment.name or "attachment",
        content_type="application/octet-stream",
    )


@admin.register(Finding, site=site)
class FindingAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles

    def get_urls(self) -> list[URLPattern]:
        one, retraction = "findings/<uuid:finding_id>/", "retractions/<uuid:retraction_id>/"
        record_as, retract_as = rights.RECORD_FINDING.roles, rights.PROPOSE_RETRACTION.roles
        agree, refuse = rights.CONFIRM.roles, rights.DISMISS.roles
        return [
            self.form_page("refunds/<uuid:refund_id>/finding/", record, "finding", record_as),
            self.button(f"{one}confirm/", confirm, "finding_confirm", agree),
            self.button(f"{one}dismiss/", dismiss, "finding_dismiss", refuse),
            self.button(f"{one}retract/", retract, "finding_retract", retract_as),
            self.button(f"{retraction}confirm/", confirm_retraction, "retraction_confirm", agree),
            self.button(f"{retraction}dismiss/", dismiss_retraction, "retraction_dismiss", refuse),
            self.page("attachments/<uuid:attachment_id>/", download, "attachment"),
        ]
