"""When a worker next looks at a refund, what for, and why an approved one still waits."""

from datetime import datetime, timedelta
from enum import IntEnum

from refunds.domain import circuit_breaker
from refunds.domain.payment import Payment
from refunds.domain.rows import Account, AccountSettings, Refund
from refunds.domain.states import UNRESOLVED, UNSENT, State

MOST_JITTER = 1.1
FIRST_LOOKUP_SHARE = 0.2  # Of the backoff's first step: a second, by default.


class Work(IntEnum):
    """What a due refund needs, most urgent first. A batch never delays a single refund."""

    EXPIRE = 0
    RESOLVE = 1
    SEND = 2
    READ = 3
    FOLLOW = 4
    SEND_BATCH = 5
    READ_BATCH = 6


def seconds_allowed(settings: AccountSettings) -> float:
    """The call's own time, and some for its turn under the rate limit."""
    return settings.call_timeout_seconds + max(5, 2 / settings.requests_per_second)


def work_for(refund: Refund) -> Work:
    if refund.attempt_deadline:
        return Work.EXPIRE
    if refund.state not in UNSENT:
        return Work.RESOLVE if refund.state == State.UNKNOWN else Work.FOLLOW
    if refund.state == State.APPROVED:
        return Work.SEND_BATCH if refund.batch_id else Work.SEND
    return Work.READ_BATCH if refund.batch_id else Work.READ


def work_allowed(account: Account, *, now: datetime) -> list[Work]:
    """Expiring an attempt calls no provider, so it is always allowed."""
    if account.merchant_problem or circuit_breaker.is_backing_off(account, now=now):
        return [Work.EXPIRE]
    sends = circuit_breaker.allows_first_send(account, now=now)
    return [kind for kind in Work if sends or kind not in (Work.SEND, Work.SEND_BATCH)]


def may_look_up_early(payment: Payment, refund: Refund, *, now: datetime) -> bool:
    """For an open attempt that falls due before its deadline, as when its worker has gone.

    A lookup moves no money, so it need not wait. But that worker may yet send, so the attempt
    stays open, and a replay or a finding waits for the deadline.
    """
    is_open = refund.attempt_deadline is not None and refund.state in UNRESOLVED
    may_ask = Work.RESOLVE in work_allowed(payment.account, now=now)
    return is_open and may_ask and payment.capabilities.has_lookup


def due_at(refund: Refund) -> datetime | None:
    """As scheduled, but an open attempt is due by its deadline, and a held send never."""
    if deadline := refund.attempt_deadline:
        return min(refund.next_action_at or deadline, deadline)
    return None if refund.hold and refund.state == State.APPROVED else refund.next_action_at


def check_after_lost_reply(payment: Payment, refund: Refund, *, now: datetime) -> datetime | None:
    """Such a call has most often made the refund, so a send and its first replay get a quick look.

    Later ones keep to the backoff, or a provider that fails them all would never get a rest.
    """
    is_new = refund.state == State.UNKNOWN and refund.rechecks <= 2
    if is_new and payment.capabilities.has_lookup:
        return now + _shortest_wait(payment.settings)
    return refund.next_action_at


def _shortest_wait(settings: AccountSettings) -> timedelta:
    return timedelta(seconds=settings.recheck_seconds[0] * FIRST_LOOKUP_SHARE)


def next_check_at(payment: Payment, refund: Refund, *, now: datetime) -> datetime | None:
    """The next step of the backoff, or None where nothing is left to ask."""
    if refund.attempt_deadline and may_look_up_early(payment, refund, now=now):
        began = refund.attempt_deadline - timedelta(seconds=seconds_allowed(payment.settings))
        return now + max(now - began, _shortest_wait(payment.settings))  # The wait doubles.
    wait = circuit_breaker.backoff_seconds(payment.settings.recheck_seconds, refund.rechecks)
    # The key spreads refunds that fell due together, the same way on every run.
    jitter = 1 + int(refund.key[:2], 16) / 256 * (MOST_JITTER - 1)
    later = now + timedelta(seconds=wait * jitter)
    times = [later] if _is_worth_asking(payment, refund, now) else []
    if refund.state == State.PENDING:
        since = min(refund.state_since, now)  # The clock may have gone back.
        overdue = since + timedelta(seconds=payment.settings.pending_overdue_seconds)
        times += [overdue] if overdue > now else []
    return min(times, default=None)


def _is_worth_asking(payment: Payment, refund: Refund, now: datetime) -> bool:
    if refund.state == State.APPROVED:
        return True
    if not payment.capabilities.has_lookup:
        return refund.state == State.UNKNOWN and now < (refund.replay_until or now)
    if refund.state in (State.AWAITING_APPROVAL, State.UNKNOWN, State.PENDING):
        return True
    return now < (refund.follow_until or now)


def why_unsent(account: Account, refund: Refund, *, now: datetime) -> str:
    """Its case, its page and the API all say this. Empty if nothing is known to be in its way."""
    name = account.name
    if not account.is_configured:
        return f"The account {name} is no longer in the config."
    if account.is_watched:
        return f"The account {name} is in watch mode."
    if account.merchant_problem:
        return f"The account {name} is stopped. {account.merchant_problem}"
    if account.paused or account.trouble:
        return f"It waits until the account {name} sends again."
    if circuit_breaker.is_backing_off(account, now=now):
        return f"The provider has asked the desk to wait before it calls again for {name}."
    return refund.waiting_for
