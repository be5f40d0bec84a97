"""What a button on one refund does. The queue presses these for each ticked row."""

from collections.abc import Callable
from uuid import UUID

from django.http import HttpResponse

from refunds.admin.available_actions import ROLES
from refunds.admin.site import DeskRequest, View, back, site
from refunds.admin.tags import STATE_LABELS
from refunds.domain.states import State
from refunds.models import Refund
from refunds.services import approving, lookups, replaying, requesting


def _action(name: str) -> Callable[[View], View]:
    return site.action(f"refunds/<uuid:refund_id>/{name}/", name=name, roles=ROLES[name])


@_action("approve")
def approve(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.approve_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    if refund.state == State.AWAITING_APPROVAL:
        return back(request, "Your approval is recorded. It needs another approver.")
    return _unless_held(request, refund, "Approved.")


@_action("release")
def release(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.release_refund(
        refund_id=refund_id, actor=request.user, note=_note(request), seen=_seen(request)
    )
    return _unless_held(request, refund, f"Released {refund.reference}.")


@_action("reject")
def reject(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.reject_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return back(request, f"Rejected {refund.reference}.")


@_action("cancel")
def cancel(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    refund = approving.cancel_refund(refund_id=refund_id, actor=request.user, note=_note(request))
    return back(request, f"Cancelled {refund.reference}.")


@_action("lookup")
def lookup(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    return _with_evidence(request, lookups.look_up(refund_id=refund_id, actor=request.user))


@_action("replay")
def replay(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    return _with_evidence(request, replaying.replay(refund_id=refund_id, actor=request.user))


@site.action(
    "refunds/<uuid:refund_id>/replace-unchanged/", name="replace_unchanged", roles=ROLES["replace"]
)
def replace_unchanged(request: DeskRequest, refund_id: UUID) -> HttpResponse:
    requested = requesting.replace_refund(refund_id=refund_id, actor=request.user)
    if not requested.is_new:
        return back(request, "It had been replaced already.", tone="info")
    return back(request, f"Replaced. {STATE_LABELS[requested.refund.state][0]}.")


def _note(request: DeskRequest) -> str:
    return request.POST.get("note", "")


def _seen(request: DeskRequest) -> list[str]:
    return request.POST.get("seen", "").split()


def _unless_held(request: DeskRequest, refund: Refund, message: str) -> HttpResponse:
    if refund.hold:
        return back(request, f"{message} It is on hold: {refund.hold}", tone="warn")
    return back(request, message)


def _with_evidence(request: DeskRequest, refund: Refund) -> HttpResponse:
    label, tone = STATE_LABELS[refund.state]
    return back(request, f"{label}. {refund.last_evidence}", tone=tone)
