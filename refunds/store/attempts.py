"""An attempt's life: committed before the call, then closed by its reply or by its deadline."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from refunds.audit import DESK
from refunds.domain import proof, sending
from refunds.domain.balance import is_refused_as_mistake
from refunds.domain.evidence import Outcome, Reply, Source
from refunds.domain.schedule import check_after_lost_reply, seconds_allowed
from refunds.domain.states import IN_DOUBT, State, Trigger, spoken
from refunds.models import Attempt, Refund
from refunds.providers.base import RefundRequest
from refunds.store import circuit_breaker, evidence, moves, schedule
from refunds.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, slots=True)
class OpenAttempt:
    """A stored attempt, which permits one call to the provider."""

    attempt: Attempt
    request: RefundRequest
    call_by: datetime
    was_quiet_since: datetime | None


def begin(
    unit: UnitOfWork,
    refund: Refund,
    request: RefundRequest,
    *,
    replay_until: datetime | None = None,
    actor: object = DESK,
) -> OpenAttempt:
    """A first send, or with `replay_until` a replay. Only `next_action` may ask for either."""
    payment = unit.payment_of(refund)
    deadline = unit.now + timedelta(seconds=seconds_allowed(payment.settings))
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
    refund.attempt_deadline = refund.quiet_since = refund.next_action_at = deadline
    if attempt.is_replay:
        # Should the provider have lost the key, a second refund may yet show.
        refund.follow_until = deadline + timedelta(seconds=payment.settings.quiet_period_seconds)
        unit.audit(refund, "replayed", actor=actor, after={"attempt": attempt.number})
    else:
        refund.first_sent_at, refund.replay_until = sending.window_from(payment, unit.now)
        moves.move(unit, refund, Trigger.SENT, detail={"attempt": attempt.number})
    call_by = min(deadline, replay_until or deadline)
    return OpenAttempt(attempt, request, call_by, was_quiet_since)


def record_reply(unit: UnitOfWork, refund: Refund, open_attempt: OpenAttempt, reply: Reply) -> None:
    """A reply that comes after its deadline is still evidence, but its refusal settles nothing."""
    attempt = open_attempt.attempt
    is_open = refund.attempt_deadline is not None and refund.attempts_made == attempt.number
    # While the attempt is open, `quiet_since` is its deadline.
    since = open_attempt.was_quiet_since if is_open else refund.quiet_since
    refund.quiet_since = proof.quiet_since(
        reply, since, is_replay=attempt.is_replay, is_in_time=is_open, now=unit.now
    )
    if is_open:
        refund.attempt_deadline = None
    state_before = refund.state
    _take_reply(unit, refund, attempt, reply)
    circuit_breaker.note_reply(unit, refund.account_id, reply, is_replay=attempt.is_replay)
    if is_open and refund.state == State.SENDING:
        if reply.outcome == Outcome.NOT_SENT:
            refund.first_sent_at = refund.replay_until = None
        failure, is_mistake = "", False
        if reply.outcome == Outcome.REFUSED:
            failure, code = reply.detail, reply.body.get("code")
            is_mistake = is_refused_as_mistake(unit.payment_of(refund), refund, code)
        trigger = proof.TRIGGER_OF_REPLY[reply.outcome]
        moves.move(unit, refund, trigger, failure=failure, is_mistake=is_mistake)
    if is_open and refund.state in (state_before, State.APPROVED):
        schedule.recheck(unit, refund)
        moves.wake_next_in_line(unit, refund)
    is_cached = proof.is_cached(reply, is_replay=attempt.is_replay)
    payment = unit.payment_of(refund)
    has_lookup = payment.capabilities.has_lookup
    if is_cached and has_lookup and refund.state == State.PENDING:
        schedule.at_once(unit, refund)  # A lookup can tell its present status.
    had_no_effect = proof.had_no_effect(reply, is_replay=attempt.is_replay)
    if is_open and reply.outcome == Outcome.UNKNOWN and not had_no_effect:
        schedule.at(refund, check_after_lost_reply(payment, refund, now=unit.now))


def _take_reply(unit: UnitOfWork, refund: Refund, attempt: Attempt, reply: Reply) -> None:
    payment, observed = unit.payment_of(refund), reply.refund
    source = Source.REPLAY if attempt.is_replay else Source.REPLY
    summary = reply.detail
    body: dict[str, object] = {"http_status": reply.http_status, "reply": dict(reply.body)}
    if observed:
        summary = f"{payment.capabilities.label} answered with {observed.id}, {observed.status}."
        known = {row.provider_id for row in payment.provider_refunds_for(refund)}
        if attempt.is_replay:
            body["same_identity"] = observed.id in known if known else None
            body["refunds_with_key"] = len(known | {observed.id})
    body["replayed"] = reply.replayed
    observation = moves.observe(unit, refund, source, reply.outcome, summary, attempt.started_at)
    observation.attempt_id, observation.request_id = attempt.pk, reply.request_id
    observation.body = body
    if proved := proof.refund_in(reply, key=refund.key, is_replay=attempt.is_replay):
        origin = evidence.Origin(source, attempt.started_at, payment, observation)
        evidence.take(unit, refund.account_id, [proved], origin)


def expire(unit: UnitOfWork, refund: Refund) -> None:
    """Close an attempt whose worker never said how it went."""
    if refund.attempt_deadline is None or unit.now < refund.attempt_deadline:
        return
    last = Attempt.objects.filter(refund=refund.pk, number=refund.attempts_made)
    source = Source.REPLAY if last.filter(is_replay=True).exists() else Source.REPLY
    summary = "The attempt's deadline passed with no outcome stored."
    if refund.state not in IN_DOUBT:
        shown = f"Other evidence shows the refund as {spoken(refund.state)}."
        summary = f"No reply to this attempt was stored. {shown}"
    moves.observe(unit, refund, source, Outcome.UNKNOWN, summary, refund.attempt_deadline)
    refund.attempt_deadline = None
    if refund.state == State.SENDING:
        moves.move(unit, refund, Trigger.IN_DOUBT)
        if unit.payment_of(refund).capabilities.has_lookup:
            refund.rechecks = 0  # It has had all of its deadline to show, so it takes no step.
            schedule.at_once(unit, refund)
    else:
        schedule.recheck(unit, refund)
        moves.wake_next_in_line(unit, refund)
