"""The admin of batches: their list, and one batch's progress, refunds and decisions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import Count, Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.template.defaultfilters import pluralize
from django.urls import URLPattern
from django.utils.html import format_html_join

from refunds.admin import uploading
from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.columns import cell, column, link, noted
from refunds.admin.shortcuts import DeskRequest, back, download, ids_from
from refunds.admin.site import site
from refunds.admin.tags import when
from refunds.domain import rights
from refunds.domain.concerns import Concern
from refunds.domain.states import REPLACEABLE, UNSENT, State
from refunds.models import Batch, Refund
from refunds.queries import batch_outcomes, batches
from refunds.queries.rows import keyset_page
from refunds.services.batches import deciding

REFUNDS_SHOWN = 50
_HELD = Q(state=State.APPROVED) & ~Q(hold="")
# A box for each kind, so that accepting a look-alike does not also overrule a rejection.
_CONSENTS = {
    Concern.LOOK_ALIKE: "Send the look-alikes too",
    Concern.OUTSIDE_REFUND: "Send those with an outside refund too",
    Concern.ALSO_WAITING: "Send those whose payment has another refund waiting too",
    Concern.REFUSED: "Send those on a payment where someone said no too",
    Concern.OTHER_CUSTOMER: "Send those on another customer's payment too",
}


@dataclass(frozen=True, slots=True)
class Progress:
    counts: Mapping[str, int]
    held: int  # Of the approved ones.

    @property
    def by_state(self) -> list[tuple[str, int]]:
        """Without the held ones, which pages show apart."""
        counts = Counter(self.counts) - Counter({State.APPROVED.value: self.held})
        return [(state, counts[state]) for state in State if state in counts]

    @property
    def ended(self) -> int:
        return sum(self.counts.get(state, 0) for state in (State.SUCCEEDED, *REPLACEABLE))

    @property
    def unsent(self) -> int:
        return sum(self.counts.get(state, 0) for state in UNSENT)


def batch_page(request: DeskRequest, batch_id: UUID) -> HttpResponse:
    batch = batches.get(batch_id)
    decisions = list(batch.decisions.select_related("actor").defer("seen").order_by("pk"))
    [progress] = _progress_of([batch])
    show = request.GET.get("show", "")
    refunds = batch.refunds.filter(_HELD) if show == "held" else batch.refunds.all()
    if show in progress.counts:
        refunds = refunds.filter(~_HELD, state=show)
    if after := request.GET.get("after"):
        refunds = refunds.filter(pk__gt=ids_from([after], limit=1)[0])
    ids = refunds.order_by("pk").values("pk")[: REFUNDS_SHOWN + 1]
    found = Refund.objects.filter(pk__in=ids)
    shown, next_after = keyset_page(found, after=None, size=REFUNDS_SHOWN, order="pk")
    outcomes = batch_outcomes.of_rows([each.pk for each in shown if each.state in REPLACEABLE])
    own = batches.awaiting_approver(request.user, pk=batch.pk)
    awaiting = own[0] if own else batches.awaiting(batch)
    context = {
        "batch": batch,
        "progress": progress,
        "decisions": decisions,
        "is_working": any(decision.finished_at is None for decision in decisions),
        "awaiting": awaiting,
        "consents": _consents(awaiting) if own else [],
        "may_approve": bool(own),
        "may_cancel": rights.CANCEL.allows(request.user)
        and not rights.CANCEL.why_not_theirs(request.user, [batch.requested_by_id], "cancel"),
        "show": show,
        "shares": batch_outcomes.of_batches([batch.pk])[batch.pk],
        "rows": [(refund, outcomes.get(refund.pk)) for refund in shown],
        "next": next_after,
    }
    return render(request, "desk/batches/batch.html", context)


def results(request: DeskRequest, batch_id: UUID) -> HttpResponseBase:
    batch = batches.get(batch_id)
    kind = "xlsx" if request.GET.get("as") == "xlsx" else "csv"
    name = f"{batch.name.rpartition('.')[0] or batch.name}-results.{kind}"
    return download(name, batches.RESULT_COLUMNS, batches.results(batch))


def approve(request: DeskRequest, batch_id: UUID) -> HttpResponse:
    seen, note = " ".join(request.POST.getlist("seen")).split(), request.POST.get("note", "")
    batch = deciding.approve_batch(batch_id=batch_id, actor=request.user, note=note, seen=seen)
    return back(request, f"You approved {batch.name}.")


def reject(request: DeskRequest, batch_id: UUID) -> HttpResponse:
    note = request.POST.get("note", "")
    batch = deciding.reject_batch(batch_id=batch_id, actor=request.user, note=note)
    return back(request, f"You rejected {batch.name}.")


def cancel(request: DeskRequest, batch_id: UUID) -> HttpResponse:
    batch = deciding.cancel_batch(batch_id=batch_id, actor=request.user)
    return back(request, f"You cancelled what was still unsent of {batch.name}.")


def _consents(awaiting: batches.Awaiting) -> list[tuple[str, list[str]]]:
    """Each box's label, and the exceptions that ticking it accepts."""
    boxes = [
        (label, ids)
        for kind, label in _CONSENTS.items()
        if (ids := [each.id for each in awaiting.exceptions if each.kind == kind])
    ]
    if awaiting.exceptional_not_shown and awaiting.earlier_rejections:
        boxes.append(("Send all that were rejected before too", [batches.EARLIER_REJECTIONS]))
    return boxes


def _progress_of(shown: list[Batch]) -> list[Progress]:
    states = batches.states_of(shown)
    on_hold = Refund.objects.filter(_HELD, batch__in=shown).values_list("batch")
    held = dict(on_hold.annotate(count=Count("*")))
    return [Progress(states[batch.pk], held.get(batch.pk, 0)) for batch in shown]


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
        for batch, progress in zip(shown, _progress_of(shown), strict=True):
            batch.progress = progress
        # Only where a row's own state does not tell what became of it.
        stopped = [batch for batch in shown if REPLACEABLE & batch.progress.counts.keys()]
        shares = batch_outcomes.of_batches([batch.pk for batch in stopped])
        for batch in stopped:
            batch.shares = shares[batch.pk]
        return {}

    def get_urls(self) -> list[URLPattern]:
        one, upload = "batches/<uuid:batch_id>/", "batches/uploads/<uuid:upload_id>/"
        requesters = rights.REQUEST.roles
        return [
            self.page("batches/", self.changelist_view, "batches"),
            self.page(one, batch_page, "batch"),
            self.page(f"{one}results/", results, "batch_results"),
            self.button(f"{one}approve/", approve, "batch_approve", rights.APPROVE.roles),
            self.button(f"{one}reject/", reject, "batch_reject", rights.REJECT.roles),
            self.button(f"{one}cancel/", cancel, "batch_cancel", rights.CANCEL.roles),
            self.form_page("batches/new/", uploading.upload, "batch_upload", requesters),
            self.page("batches/new/template.csv", uploading.template, "batch_template", requesters),
            self.page(upload, uploading.preview, "batch_preview", requesters),
            self.page(f"{upload}problems.csv", uploading.problems, "batch_problems", requesters),
            self.button(f"{upload}rows/", uploading.choose_rows, "batch_hidden_rows", requesters),
            self.button(f"{upload}confirm/", uploading.confirm, "batch_confirm", requesters),
            self.button(f"{upload}discard/", uploading.discard, "batch_discard", requesters),
        ]
