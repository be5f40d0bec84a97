"""The admin of batches: their list, and the address of every page and button about one."""

from typing import Any

from django.contrib import admin
from django.template.defaultfilters import pluralize
from django.urls import URLPattern
from django.utils.html import format_html_join

from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.batches import pages, uploading
from refunds.admin.columns import cell, column, link, noted
from refunds.admin.site import DeskRequest, site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.models import Batch


def _file(batch: Batch) -> str:
    size = f"{batch.size:,} refund{pluralize(batch.size)}"
    return noted(link(batch.name, "batch", batch.pk), size)


@admin.register(Batch, site=site)
class BatchAdmin(ReadOnlyAdmin):
    menu = (MenuItem("batches", "Batches", "stacks", 50),)
    cursor = "after"
    change_list_template = "desk/batches/list.html"
    list_per_page = 20
    list_select_related = ("requested_by",)
    list_display = (
        column("File", _file, "wide"),
        column("Requested", lambda row: noted(when(row.created_at), f"by {row.requested_by}")),
        column("Total", lambda row: format_html_join("", "<div>{}</div>", zip(row.totals)), "num"),
        column("Progress", cell("desk/batches/progress.html", "batch"), "wide"),
    )

    def list_context(self, request: DeskRequest, changelist: Any) -> dict[str, Any]:
        shown = changelist.result_list
        for batch, progress in zip(shown, pages.progress_of(shown), strict=True):
            batch.progress = progress
        return {}

    def get_urls(self) -> list[URLPattern]:
        one, upload = "batches/<uuid:batch_id>/", "batches/uploads/<uuid:upload_id>/"
        requesters = rights.REQUEST.roles
        return [
            self.page("batches/", self.changelist_view, "batches"),
            self.page(one, pages.batch_page, "batch"),
            self.page(f"{one}results/", pages.results, "batch_results"),
            self.button(f"{one}approve/", pages.approve, "batch_approve", rights.APPROVE.roles),
            self.button(f"{one}reject/", pages.reject, "batch_reject", rights.REJECT.roles),
            self.button(f"{one}cancel/", pages.cancel, "batch_cancel", rights.CANCEL.roles),
            self.form_page("batches/new/", uploading.upload, "batch_upload", requesters),
            self.page("batches/new/template.csv", uploading.template, "batch_template", requesters),
            self.page(upload, uploading.preview, "batch_preview", requesters),
            self.page(f"{upload}problems.csv", uploading.problems, "batch_problems", requesters),
            self.button(f"{upload}rows/", uploading.choose_rows, "batch_hidden_rows", requesters),
            self.button(f"{upload}confirm/", uploading.confirm, "batch_confirm", requesters),
            self.button(f"{upload}discard/", uploading.discard, "batch_discard", requesters),
        ]
