"""Sends a stored request again under its key. A replay can make the refund, so it is guarded."""

from datetime import datetime, timedelta
from uuid import UUID

from refunds.audit import DESK
from refunds.domain import skew
from refunds.domain.errors import Conflict
from refunds.domain.roles import Role
from refunds.domain.states import State, spoken
from refunds.models import Attempt, Refund, User
from refunds.operations import lookups, provider_time, sending
from refunds.operations.access import require_role
from refunds.providers.base import RefundRequest
from refunds.transitions import attempts, concerns, restores
from refunds.transitions.attempts import Ticket
from refunds.transitions.commit import commit_on
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit


def replay(*, refund_id: UUID, actor: User) -> Refund:
    """Look up first. If that fails or ends the doubt, nothing is sent and that is no error."""
    require_role(actor, Role.OPERATOR)
    provider_time.check(refund_id)
    commit_on(refund_id, _require_replayable)
    errand = lookups.errand_for(refund_id)
    reading = lookups.read(errand)

    def step(unit: Unit, refund: Refund) -> Ticket | str | None:
        lookups.record(unit, refund, reading)
        has_ended = refund.state not in (State.UNKNOWN, State.PENDING)
        if has_ended or not sending.is_checked(unit, unit.file_of(refund), reading):
            return None
        return begin_or_say_why_not(unit, refund, actor=actor)

    outcome = commit_on(refund_id, step)
    if isinstance(outcome, str):  # Raised only now, so that the lookup stays on the record.
        raise Conflict("unsafe_replay", outcome)
    if outcome is not None:
        sending.call(errand, outcome, commit_on)
    return Refund.objects.get(pk=refund_id)


def begin_or_say_why_not(unit: Unit, refund: Refund, *, actor: object = DESK) -> Ticket | str:
    """Under the refund's locks, once a fresh lookup is recorded."""
    file = unit.file_of(refund)
    concerns.refresh_one(unit, file, refund)
    why = why_not_replayable(file, refund, now=unit.now)
    if not why and refund.state == State.UNKNOWN:
        why = sending.why_wait(unit, file, refund)
    if why:
        return why
    stored = Attempt.objects.filter(refund=refund.pk).latest("number")
    base_url = file.settings.base_url
    if stored.url != base_url and not stored.url.startswith(f"{base_url}/"):
        return "The account's address has changed since this refund was sent."
    request = RefundRequest(url=stored.url, headers=stored.headers, body=stored.body)
    until = window_closes_at(file, refund)
    return attempts.begin(unit, refund, request, replay_until=until, actor=actor)


def why_not_replayable(file: PaymentFile, refund: Refund, *, now: datetime) -> str | None:
    if refund.state not in (State.UNKNOWN, State.PENDING):
        return f"A refund that is {spoken(refund.state)} cannot be replayed."
    closes_at = window_closes_at(file, refund)
    if closes_at is None:
        return "The desk has no record of when this was first sent, so a replay is not safe."
    if now >= closes_at:
        label = file.capabilities.label
        return f"The replay window has closed: {label} may take a replay for a new refund."
    if refund.hold:
        return f"It is held. {refund.hold}"
    if why := restores.why_held(file, refund):
        return why
    if not file.account.may_send:
        return f"The account {file.account.name} is paused, or does not send."
    if refund.attempt_deadline:
        return "An attempt is in flight."
    return None


def window_closes_at(file: PaymentFile, refund: Refund) -> datetime | None:
    """A window that the config has shortened since then counts; a longer one does not."""
    shortened = file.settings.replay_window_seconds
    if (until := refund.replay_until) is None:
        return None
    if refund.first_sent_at and shortened is not None:
        until = min(until, refund.first_sent_at + timedelta(seconds=shortened))
    return skew.window_closes_at(until, skew=file.account.clock_skew_seconds)


def _require_replayable(unit: Unit, refund: Refund) -> None:
    attempts.expire(unit, refund)
    if why := why_not_replayable(unit.file_of(refund), refund, now=unit.now):
        raise Conflict("unsafe_replay", why)
