"""An attempt's life: committed before the call, then closed by its reply or by its deadline."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import UUID

from refunds.audit import DESK
from refunds.domain import skew
from refunds.domain.config.account import AccountSettings
from refunds.domain.evidence import Outcome, Reply, Source, Status
from refunds.domain.states import State, Trigger
from refunds.models import Attempt, Refund
from refunds.providers.base import RefundRequest
from refunds.transitions import evidence, health, moves, schedule
from refunds.transitions.unit import Unit

_WITHOUT_A_REFUND = {
    Outcome.MADE: Trigger.IN_DOUBT,  # Something was made, but not what was asked for.
    Outcome.UNKNOWN: Trigger.IN_DOUBT,
    Outcome.REFUSED: Trigger.REFUSED,
    Outcome.NOT_SENT: Trigger.NOT_SENT,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Ticket:
    """Leave to make one call."""

    attempt_id: UUID
    number: int
    is_replay: bool
    request: RefundRequest
    started_at: datetime
    call_by: datetime
    was_quiet_since: datetime | None


def seconds_allowed(settings: AccountSettings) -> float:
    """The call's own time, and some for its turn under the rate limit."""
    return settings.call_timeout_seconds + max(5, 2 / settings.requests_per_second)


def begin(
    unit: Unit,
    refund: Refund,
    request: RefundRequest,
    *,
    replay_until: datetime | None = None,
    actor: object = DESK,
) -> Ticket:
    """A first send, or with `replay_until` a replay. The caller has tested that it is safe."""
    file = unit.file_of(refund)
    deadline = unit.now + timedelta(seconds=seconds_allowed(file.settings))
    refund.attempts_made += 1
    attempt = unit.add(
        Attempt(
            refund_id=refund.pk,
            number=refund.attempts_made,
            is_replay=replay_until is not None,
            started_by=str(actor),
            url=request.url,
            headers=request.headers,
            body=request.body,
            started_at=unit.now,
            deadline=deadline,
        )
    )
    was_quiet_since = refund.quiet_since
    refund.attempt_deadline = refund.quiet_since = deadline
    if attempt.is_replay:
        # Should the provider have lost the key, a second refund may yet show.
        refund.follow_until = deadline + timedelta(seconds=file.settings.quiet_period_seconds)
        unit.audit(refund, "replayed", actor=actor, after={"attempt": attempt.number})
    else:
        window = file.settings.replay_window_seconds
        if window is None:
            window = file.capabilities.replay_window_seconds
        refund.first_sent_at = skew.earliest(unit.now, skew=file.account.clock_skew_seconds)
        refund.replay_until = refund.first_sent_at + timedelta(seconds=window)
        moves.move(unit, refund, Trigger.SENT, detail={"attempt": attempt.number})
    return Ticket(
        attempt_id=attempt.pk,
        number=attempt.number,
        is_replay=attempt.is_replay,
        request=request,
        started_at=unit.now,
        call_by=min(deadline, replay_until or deadline),
        was_quiet_since=was_quiet_since,
    )


def record_reply(unit: Unit, refund: Refund, ticket: Ticket, reply: Reply) -> None:
    """A reply that comes after its deadline is still evidence, but its refusal settles nothing."""
    is_open = refund.attempt_deadline is not None and refund.attempts_made == ticket.number
    had_no_effect = reply.outcome in (Outcome.NOT_SENT, Outcome.REFUSED) or (
        ticket.is_replay and reply.replayed
    )
    if is_open:
        refund.attempt_deadline = None
        refund.quiet_since = ticket.was_quiet_since if had_no_effect else unit.now
    elif not had_no_effect:
        refund.quiet_since = max(unit.now, refund.quiet_since or unit.now)
    state_before = refund.state
    is_stale = _take_reply(unit, refund, ticket, reply)
    health.note_reply(unit, refund.account_id, reply, is_replay=ticket.is_replay)
    if is_open and refund.state == State.SENDING:
        if reply.outcome == Outcome.NOT_SENT:
            refund.first_sent_at = refund.replay_until = None
        failure = reply.detail if reply.outcome == Outcome.REFUSED else ""
        moves.move(unit, refund, _WITHOUT_A_REFUND[reply.outcome], failure=failure)
    if is_open and refund.state in (state_before, State.APPROVED):
        schedule.recheck(unit, refund)
        moves.wake_next_in_line(unit, refund)
    if is_stale and refund.state == State.PENDING and unit.file_of(refund).capabilities.has_lookup:
        schedule.at_once(unit, refund)


def _take_reply(unit: Unit, refund: Refund, ticket: Ticket, reply: Reply) -> bool:
    """Gives whether the reply was a stored one, whose status may be out of date."""
    file, seen = unit.file_of(refund), reply.refund
    source = Source.REPLAY if ticket.is_replay else Source.REPLY
    summary = reply.detail
    body: dict[str, object] = {"http_status": reply.http_status, "reply": dict(reply.body)}
    if seen:
        summary = f"{file.capabilities.label} answered with {seen.id}, {seen.status}."
        known = {made.provider_id for made in file.made_for(refund)}
        if ticket.is_replay:
            body["same_identity"] = seen.id in known if known else None
            body["refunds_with_key"] = len(known | {seen.id})
    body["replayed"] = reply.replayed
    observation = moves.observe(
        unit,
        refund,
        source=source,
        outcome=reply.outcome,
        summary=summary,
        asked_at=ticket.started_at,
        attempt_id=ticket.attempt_id,
        request_id=reply.request_id,
        body=body,
    )
    if seen is None:
        return False
    is_stale = ticket.is_replay if reply.replayed is None else reply.replayed
    if is_stale and seen.status == Status.SUCCEEDED:
        seen = replace(seen, status=Status.PENDING, provider_status="", changed_at=None)
    evidence.take(
        unit,
        refund.account_id,
        [replace(seen, marker=seen.marker or refund.key)],
        source=source,
        asked_at=ticket.started_at,
        near=file,
        observation=observation,
    )
    return is_stale


def expire(unit: Unit, refund: Refund) -> None:
    """Close an attempt whose worker never said how it went."""
    if refund.attempt_deadline is None or unit.now < refund.attempt_deadline:
        return
    moves.observe(
        unit,
        refund,
        source=Source.REPLY if refund.state == State.SENDING else Source.REPLAY,
        outcome=Outcome.UNKNOWN,
        summary="The attempt's deadline passed with no outcome stored.",
        asked_at=refund.attempt_deadline,
    )
    refund.attempt_deadline = None
    if refund.state == State.SENDING:
        moves.move(unit, refund, Trigger.IN_DOUBT)
    else:
        schedule.recheck(unit, refund)
