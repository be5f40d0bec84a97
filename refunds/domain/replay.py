"""When a stored request may be sent again under its key.

A replay can make the refund. It is safe only while the provider still remembers the key.
"""

from datetime import datetime, timedelta

from refunds.domain import restores
from refunds.domain.payment import Payment
from refunds.domain.rows import Refund
from refunds.domain.states import State, spoken


def window_from(payment: Payment, now: datetime) -> tuple[datetime, datetime]:
    """The `first_sent_at` and `replay_until` of a first send, by whichever clock is behind."""
    start = now - timedelta(seconds=max(payment.account.clock_skew_seconds, 0))
    if (seconds := payment.settings.replay_window_seconds) is None:
        seconds = payment.capabilities.replay_window_seconds
    return start, start + timedelta(seconds=seconds)


def window_closes_at(payment: Payment, refund: Refund) -> datetime | None:
    """By the first clock to get there. The config may shorten it later, but not lengthen it."""
    shortened = payment.settings.replay_window_seconds
    if (until := refund.replay_until) is None:
        return None
    if refund.first_sent_at and shortened is not None:
        until = min(until, refund.first_sent_at + timedelta(seconds=shortened))
    return until + timedelta(seconds=min(payment.account.clock_skew_seconds, 0))


def why_not_replayable(payment: Payment, refund: Refund, *, now: datetime) -> str | None:
    """What rules a replay out before any lookup. `sending.why_no_replay` is the whole test."""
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
