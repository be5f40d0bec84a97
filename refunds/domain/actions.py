"""What a person is offered on a refund, and why not. The services refuse by the same functions."""

from dataclasses import dataclass
from datetime import datetime

from refunds.domain import decisions, findings, repairs, rights, sending
from refunds.domain.cases import CaseKind
from refunds.domain.concerns import Concern
from refunds.domain.errors import NotAllowed
from refunds.domain.payment import Payment
from refunds.domain.rights import Actor
from refunds.domain.rows import Refund
from refunds.domain.states import REPLACEABLE, UNRESOLVED, UNSENT, State

RIGHTS = {
    "approve": rights.APPROVE,
    "reject": rights.REJECT,
    "release": rights.RELEASE,
    "lookup": rights.LOOK_UP,
    "replay": rights.REPLAY,
    "finding": rights.RECORD_FINDING,
    "replace": rights.REPLACE,
    "cancel": rights.CANCEL,
}
WhyNot = NotAllowed | str | None  # A sentence is about the refund, whoever asks.


@dataclass(frozen=True, slots=True, kw_only=True)
class History:
    """What a refund's own row does not say."""

    adds_approval: bool = False  # The refund lacks approvals, and this person has not given one.
    sent_to: str = ""  # The URL of its last attempt.
    finding_is_waiting: bool = False
    lookup_missed: bool = False  # The last thing learned is that a lookup found nothing.


def available_actions(
    payment: Payment, refund: Refund, actor: Actor, history: History, *, now: datetime
) -> tuple[dict[str, WhyNot], str | None]:
    """Each action that somebody might look for in this state, and the best one for anybody."""
    found: dict[str, WhyNot] = {}
    own = decisions.why_not_approver(payment, refund, actor)
    if refund.state == State.AWAITING_APPROVAL:
        again = NotAllowed("already_approved", "You have approved it. It needs another approver.")
        found |= {"approve": own or (None if history.adds_approval else again), "reject": None}
    if refund.hold:
        done = decisions.why_release_adds_nothing(
            refund, actor, adds_approval=history.adds_approval
        )
        found["release"] = decisions.why_not_releasable(refund) or own or done
    elif refund.restore_hold:
        found["release"] = own
    capabilities = payment.capabilities
    found["lookup"] = None if capabilities.has_lookup else capabilities.why_no_lookup
    if refund.state in UNRESOLVED:
        found["replay"] = sending.why_no_replay(payment, refund, sent_to=history.sent_to, now=now)
        found["finding"] = findings.why_no_finding(payment, refund)
        found["replace"] = "Not while the money may have moved."
    elif refund.state in REPLACEABLE:
        found["replace"] = decisions.why_not_replaceable(payment, refund)
        if repairs.awaited_by(payment, refund):
            found["finding"] = None
    elif refund.state in UNSENT:
        found["cancel"] = None
    best = _recommended(payment, refund, found, history, now)
    not_theirs = {
        "cancel": decisions.why_not_canceller(payment, refund, actor),
        "replace": decisions.why_not_replacer(payment, refund, actor),
    }
    return {
        name: why or RIGHTS[name].why_not(actor) or not_theirs.get(name)
        for name, why in found.items()
    }, best


def _recommended(
    payment: Payment, refund: Refund, found: dict[str, WhyNot], history: History, now: datetime
) -> str | None:
    if "finding" in found and history.finding_is_waiting:
        return None  # Confirming or dismissing that finding comes next.
    is_overdue = any(
        not case.closed_at and (case.kind, case.refund_id) == (CaseKind.OVERDUE, refund.id)
        for case in payment.cases
    )
    best_first: list[str] = []
    if refund.state == State.UNKNOWN:
        then = "replay" if now < (sending.window_closes_at(payment, refund) or now) else "finding"
        best_first = [then, "lookup"] if history.lookup_missed else ["lookup", then]
    elif refund.state == State.PENDING and is_overdue:
        best_first = ["lookup", "finding"]
    elif refund.state == State.FAILED:
        best_first = ["release" if refund.restore_hold else "replace"]
    elif refund.state == State.AWAITING_APPROVAL or refund.hold:
        if decisions.why_not_releasable(refund):
            return "cancel"
        if f"{Concern.DOES_NOT_FIT}:" in refund.concerns:
            return "reject"
        return "release" if refund.hold else "approve"
    return next((name for name in best_first if found[name] is None), None)
