"""What each button of a refund does, and the actions on ticked refunds."""

from functools import partial
from uuid import UUID

from django.http import HttpResponse
from django.template.defaultfilters import pluralize

from refunds.admin import tasks
from refunds.admin.actions import Action, for_each
from refunds.admin.shortcuts import DeskRequest, View, back, give_note_back, tell
from refunds.admin.tags import STATE_LABELS, totals
from refunds.domain import rights
from refunds.domain.errors import DeskError
from refunds.domain.states import State
from refunds.models import AuditEntry, Refund
from refunds.services import approving, requesting


def approve(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.approve_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    if refund.state == State.AWAITING_APPROVAL:
        return back(request, "Your approval is recorded. It needs another approver.")
    return _unless_held(request, refund, "Approved.")


def release(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.release_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    return _unless_held(request, refund, f"Released {refund.reference}.")


def reject(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.reject_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return _say_who_stopped(request, refund)


def cancel(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.cancel_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return _say_who_stopped(request, refund)


def _say_who_stopped(request: DeskRequest, refund: Refund) -> HttpResponse:
    """Rejecting or cancelling a second time is no error, but it records nothing."""
    entries = AuditEntry.objects.filter(subject=str(refund.pk), action=refund.state)
    first = entries.order_by("number").values_list("actor", flat=True).last()
    if first in (None, str(request.user)):
        return back(request, f"{refund.state.capitalize()} {refund.reference}.")
    tell(request, f"{first} had {refund.state} {refund.reference} already.", "warn")
    give_note_back(request)
    return back(request)


def _call_provider(label: str) -> View:
    return lambda request, refund_id: back(request, *tasks.call(label, refund_id, request.user))


look_up, replay = _call_provider("Look up"), _call_provider("Replay")


def _note(request: DeskRequest) -> str:
    return request.POST.get("note", "")


def _seen(request: DeskRequest, field: str = "seen") -> list[str]:
    return request.POST.get(field, "").split()


def _unless_held(request: DeskRequest, refund: Refund, message: str) -> HttpResponse:
    if refund.hold:
        return back(request, f"{message} It is on hold: {refund.hold}", "warn")
    return back(request, message)


def _replace_unchanged(request: DeskRequest, refund_id: UUID) -> tuple[str, str]:
    requested = requesting.replace_refund(refund_id=refund_id, actor=request.user)
    if not requested.is_new:
        return "It had been replaced already.", "info"
    return f"Replaced. {STATE_LABELS[requested.refund.state][0]}.", "good"


def _approve_each(request: DeskRequest, refunds: list[Refund]) -> HttpResponse:
    """Accepts of each refund only the concerns that the page showed. Names every exception."""
    approved = []
    for row in refunds:
        seen = _seen(request, f"seen-{row.pk}")
        try:
            refund = approving.approve_refund(refund_id=row.pk, actor=request.user, seen=seen)
        except DeskError as error:
            tell(request, f"{row} was not approved. {error.message}", "bad")
            continue
        if row.state != State.AWAITING_APPROVAL:
            tell(request, f"{row} was skipped. It was not waiting for approval.", "info")
            continue
        approved.append(refund)
        if refund.hold:
            tell(request, f"{row} is on hold. {refund.hold}", "warn")
    report = f"You approved {len(approved)} refund{pluralize(len(approved))}: {totals(approved)}."
    if waiting := sum(refund.state == State.AWAITING_APPROVAL for refund in approved):
        report += f" {waiting} still need{pluralize(waiting, 's,')} another approver."
    return back(request, report if approved else "")


ACTIONS = (
    Action("look_up", "Look up", rights.LOOK_UP, partial(tasks.start, "Look up")),
    Action(
        "replay",
        "Replay",
        rights.REPLAY,
        partial(tasks.start, "Replay"),
        "Each request is sent again, unchanged. A refund that was made is not made twice. "
        "One that never arrived is made now, and the money moves.",
    ),
    Action(
        "replace",
        "Replace",
        rights.REPLACE,
        for_each(_replace_unchanged),
        "Each is requested again for the same amount. Once it is approved, the money moves.",
    ),
    Action(
        "approve",
        "Approve",
        rights.APPROVE,
        _approve_each,
        "These refunds are sent once they have all their approvals, and the money moves. "
        "That cannot be undone.",
    ),
)
