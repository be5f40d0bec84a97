"""The buttons on a refund's page: which is recommended, and why another cannot be pressed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from refunds.domain.cases import CaseKind
from refunds.domain.concerns import Concern
from refunds.domain.decisions import why_not_approver, why_not_releasable, why_not_replaceable
from refunds.domain.evidence import Source
from refunds.domain.findings import why_no_finding
from refunds.domain.replay import window_closes_at
from refunds.domain.roles import Role
from refunds.domain.sending import why_no_replay
from refunds.domain.states import REPLACEABLE, UNRESOLVED, State, Trigger
from refunds.models import Refund, Sighting, User
from refunds.queries.refunds import last_sent_to
from refunds.queries.timeline import Entry, Kind
from refunds.services.approving import awaits_others
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.users.access import why_not_theirs_to_cancel, why_not_theirs_to_replace

ROLES = {
    "approve": [Role.APPROVER],
    "reject": [Role.APPROVER],
    "release": [Role.APPROVER],
    "lookup": [Role.OPERATOR],
    "replay": [Role.OPERATOR],
    "finding": [Role.OPERATOR],
    "replace": [Role.REQUESTER, Role.OPERATOR],
    "cancel": [Role.REQUESTER, Role.OPERATOR, Role.APPROVER],
}
_LABELS = {"lookup": "Look up now", "finding": "Record a finding", "cancel": "Cancel the refund"}


@dataclass(frozen=True, slots=True)
class AvailableAction:
    name: str
    label: str
    why_not: str | None
    is_recommended: bool


def available_actions_for(
    payment: PaymentAggregate, refund: Refund, user: User, *, story: Sequence[Entry], now: datetime
) -> list[AvailableAction]:
    """The recommended one first."""
    obstacles = _obstacles(payment, refund, user, story, now)
    best = _recommended(payment, refund, obstacles, story, now)
    family = payment.generations_of(refund)
    not_theirs = {
        "cancel": why_not_theirs_to_cancel(user, family),
        "replace": why_not_theirs_to_replace(user, family),
    }
    offers = [
        AvailableAction(
            name,
            _LABELS.get(name, name.capitalize()),
            why or _missing(user, name) or not_theirs.get(name),
            name == best,
        )
        for name, why in obstacles.items()
    ]
    return sorted(offers, key=lambda offer: not offer.is_recommended)


def _missing(user: User, name: str) -> str | None:
    return None if user.has_role(*ROLES[name]) else f"Needs the role {' or '.join(ROLES[name])}."


def _obstacles(
    payment: PaymentAggregate, refund: Refund, user: User, story: Sequence[Entry], now: datetime
) -> dict[str, str | None]:
    """For each action that somebody might look for in this state."""
    found: dict[str, str | None] = {}
    own = "It was requested by you or for you." if why_not_approver(payment, refund, user) else None
    has_approved = any(
        entry.action in ("approval_added", Trigger.APPROVED)
        and (entry.refund_id, entry.actor) == (refund.pk, user.username)
        for entry in story
    )
    again = "You have approved it. It needs another approver." if has_approved else None
    if refund.state == State.AWAITING_APPROVAL:
        found |= {"approve": own or again, "reject": None}
    if refund.hold:
        others = "It needs an approver other than you." if awaits_others(refund, user) else None
        found["release"] = why_not_releasable(refund) or own or others
    elif refund.restore_hold:
        found["release"] = own
    found["lookup"] = (
        None if payment.capabilities.has_lookup else payment.capabilities.why_no_lookup
    )
    if refund.state in UNRESOLVED:
        found["replay"] = why_no_replay(payment, refund, sent_to=last_sent_to(refund), now=now)
        found["finding"] = why_no_finding(payment, refund)
        found["replace"] = "Not while the money may have moved."
    elif refund.state in REPLACEABLE:
        found["replace"] = why_not_replaceable(payment, refund)
    elif refund.state != State.SUCCEEDED:
        found["cancel"] = None
    return found


def _recommended(
    payment: PaymentAggregate,
    refund: Refund,
    obstacles: dict[str, str | None],
    story: Sequence[Entry],
    now: datetime,
) -> str | None:
    """The best next step for the refund, whoever is to take it."""
    own_story = [entry for entry in story if entry.refund_id == refund.pk]
    findings = [entry.action for entry in own_story if entry.kind == Kind.FINDING]
    if refund.state in UNRESOLVED and findings[-1:] == ["finding_recorded"]:
        return None  # The finding's own buttons come next.
    is_overdue = any(
        case.is_open and (case.kind, case.refund_id) == (CaseKind.OVERDUE, refund.pk)
        for case in payment.cases
    )
    wishes: list[str] = []
    if refund.state == State.UNKNOWN:
        seen = [entry for entry in own_story if entry.kind == Kind.OBSERVATION]
        has_missed = [(e.action, e.details["outcome"]) for e in seen[-1:]] == [
            (Source.LOOKUP, Sighting.MISSED)
        ]
        in_window = now < (window_closes_at(payment, refund) or now)
        then = "replay" if in_window else "finding"
        wishes = [then, "lookup"] if has_missed else ["lookup", then]
    elif refund.state == State.PENDING and is_overdue:
        wishes = ["lookup", "finding"]
    elif refund.state == State.FAILED:
        wishes = ["release" if refund.restore_hold else "replace"]
    elif refund.state == State.AWAITING_APPROVAL or refund.hold:
        if why_not_releasable(refund):
            return "cancel"
        if f"{Concern.DOES_NOT_FIT}:" in refund.concerns:
            return "reject"
        return "release" if refund.hold else "approve"
    return next((name for name in wishes if obstacles[name] is None), None)
