"""Sends a stored request again under its key. A replay can make the refund, so it is guarded."""

from datetime import datetime, timedelta
from uuid import UUID

from refunds.audit import DESK
from refunds.domain import skew
from refunds.domain.errors import Conflict
from refunds.domain.roles import Role
from refunds.domain.states import State, spoken
from refunds.models import Attempt, Refund, User
from refunds.providers.base import RefundRequest
from refunds.services import lookups, provider_time, sending
from refunds.store import attempts, concerns, restores
from refunds.store.attempts import OpenAttempt
from refunds.store.commit import commit_on
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork
from refunds.users.access import require_role


def replay(*, refund_id: UUID, actor: User) -> Refund:
    """Look up first. If that fails or ends the doubt, nothing is sent and that is no error."""
    require_role(actor, Role.OPERATOR)
    provider_time.check(refund_id)
    commit_on(refund_id, _require_replayable)
    claimed = lookups.read_unclaimed(refund_id)
    lookup = lookups.read(claimed)

    def step(unit: UnitOfWork, refund: Refund) -> OpenAttempt | str | None:
        lookups.record(unit, refund, lookup)
        has_ended = refund.state not in (State.UNKNOWN, State.PENDING)
        if has_ended or not sending.is_checked(unit, unit.payment_of(refund), lookup):
            return None
        return begin_or_say_why_not(unit, refund, actor=actor)

    outcome = commit_on(refund_id, step)
    if isinstance(outcome, str):  # Raised only now, so that the lookup stays on the record.
        raise Conflict("unsafe_replay", outcome)
    if outcome is not None:
        sending.call(claimed, outcome, commit_on)
    return Refund.objects.get(pk=refund_id)


def begin_or_say_why_not(
    unit: UnitOfWork, refund: Refund, *, actor: object = DESK
) -> OpenAttempt | str:
    """Under the refund's locks, once a fresh lookup is recorded."""
    payment = unit.payment_of(refund)
    concerns.refresh_one(unit, payment, refund)
    why = why_not_replayable(payment, refund, now=unit.now)
    if not why and refund.state == State.UNKNOWN:
        why = sending.why_wait(unit, payment, refund)
    if why:
        return why
    stored = Attempt.objects.filter(refund=refund.pk).latest("number")
    base_url = payment.settings.base_url
    if stored.url != base_url and not stored.url.startswith(f"{base_url}/"):
        return "The account's address has changed since this refund was sent."
    request = RefundRequest(url=stored.url, headers=stored.headers, body=stored.body)
    until = window_closes_at(payment, refund)
    return attempts.begin(unit, refund, request, replay_until=until, actor=actor)


def why_not_replayable(payment: PaymentAggregate, refund: Refund, *, now: datetime) -> str | None:
    if refund.state not in (State.UNKNOWN, State.PENDING):
        return f"A refund that is {spoken(refund.state)} cannot be replayed."
    closes_at = window_closes_at(payment, refund)
    if closes_at is None:
        return "The desk has no record of when this was first sent, so a replay is not safe."
    if now >= closes_at:
        label = payment.capabilities.label
        return f"The replay window has closed: {label} may take a replay for a new refund."
    if refund.hold:
        return f"It is held. {refund.hold}"
    if why := restores.why_held(payment, refund):
        return why
    if not payment.account.may_send:
        return f"The account {payment.account.name} is paused, or does not send."
    if refund.attempt_deadline:
        return "An attempt is in flight."
    return None


def window_closes_at(payment: PaymentAggregate, refund: Refund) -> datetime | None:
    """A window that the config has shortened since then counts; a longer one does not."""
    shortened = payment.settings.replay_window_seconds
    if (until := refund.replay_until) is None:
        return None
    if refund.first_sent_at and shortened is not None:
        until = min(until, refund.first_sent_at + timedelta(seconds=shortened))
    return skew.window_closes_at(until, skew=payment.account.clock_skew_seconds)


def _require_replayable(unit: UnitOfWork, refund: Refund) -> None:
    attempts.expire(unit, refund)
    if why := why_not_replayable(unit.payment_of(refund), refund, now=unit.now):
        raise Conflict("unsafe_replay", why)
