"""Decides whether money moves. The worker and an operator's replay only carry the action out.

A replay sends a stored request again under its key. It can make the refund, so it is safe only
while the provider still remembers the key.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Protocol

from refunds.domain import circuit_breaker, concerns, restores
from refunds.domain.concerns import Concern
from refunds.domain.evidence import FailedLookup, ObservedPayment
from refunds.domain.payment import Payment
from refunds.domain.rows import AccountSettings, Capabilities, Refund
from refunds.domain.states import State, stands

LOOKUP_KEEPS_FOR = timedelta(seconds=10)


class Lookup(Protocol):
    @property
    def result(self) -> ObservedPayment | FailedLookup: ...
    @property
    def asked_at(self) -> datetime: ...
    @property
    def answered_at(self) -> datetime: ...


@dataclass(frozen=True)
class Send:
    concerns: dict[str, str]  # All accepted. They stay on the refund as a record.


@dataclass(frozen=True)
class Replay:
    until: datetime


@dataclass(frozen=True)
class LookUpLater:
    why: str = ""  # What stands in the way of a send or a replay, if that is known.
    rechecks: int | None = None  # A step of the backoff to go back to.
    at_once: bool = False  # As soon as the account sends again.


@dataclass(frozen=True)
class Hold:
    why: str


@dataclass(frozen=True)
class Fail:
    why: str


@dataclass(frozen=True)
class WaitForPeople:
    pass


Action = Send | Replay | LookUpLater | Hold | Fail | WaitForPeople


def next_action(
    refund: Refund,
    payment: Payment,
    *,
    lookup: Lookup | None,
    now: datetime,
    sent_to: str = "",
    by_operator: bool = False,
) -> Action:
    """What to do about one refund, with its payment locked and `lookup` already recorded.

    `lookup` is None where the provider has none. `sent_to` is the URL of the last attempt.
    """
    if refund.state == State.AWAITING_APPROVAL:
        return WaitForPeople() if was_answered(payment, lookup) else LookUpLater()
    if refund.state == State.APPROVED:
        return _first_send(refund, payment, lookup, now)
    if by_operator:
        wants_replay = refund.state in (State.UNKNOWN, State.PENDING)
    else:
        is_documented = payment.capabilities.documents_key_retention
        wants_replay = refund.state == State.UNKNOWN and is_documented
    if not wants_replay or not _was_just_read(payment, lookup, now):
        return LookUpLater()
    if lookup and refund.quiet_since and lookup.asked_at < refund.quiet_since <= now:
        return LookUpLater()  # An attempt has ended since the lookup began.
    if lookup and not by_operator and _may_show_shortly(payment, refund, now):
        return LookUpLater(rechecks=refund.rechecks - 1)
    why = why_no_replay(payment, refund, sent_to=sent_to, now=now)
    until = window_closes_at(payment, refund)
    return Replay(until) if until and not why else LookUpLater(why or "")


def _first_send(refund: Refund, payment: Payment, lookup: Lookup | None, now: datetime) -> Action:
    if refund.hold:
        return Hold(refund.hold)
    if not _was_just_read(payment, lookup, now):
        result = lookup and lookup.result
        if isinstance(result, FailedLookup) and result.no_such_payment and payment.account.may_send:
            return Fail(concerns.why_it_cannot_fit(payment, refund) or result.detail)
        # A failing account is paced as a whole, so its backlog can go as soon as it is back.
        rechecks = 0 if payment.account.trouble else min(refund.rechecks, 2)
        return LookUpLater(refund.waiting_for, rechecks=rechecks)
    found = dict(concerns.find(payment, refund))
    # If another generation of this refund has used up the payment, people must see that.
    may_be_paid = any(token.startswith(Concern.OTHER_GENERATION) for token in found)
    if not may_be_paid and (why := concerns.why_it_cannot_fit(payment, refund)):
        return Fail(why)
    if why := concerns.why_hold(refund, found):
        return Hold(why)
    if why := _why_wait(payment, refund, now):
        return LookUpLater(why)
    if not circuit_breaker.allows_first_send(payment.account, now=now):
        return LookUpLater(at_once=True)
    return Send(found)


def why_no_replay(payment: Payment, refund: Refund, *, sent_to: str, now: datetime) -> str | None:
    """Pages ask this too, so that they offer only a replay that `next_action` allows."""
    if why := why_not_replayable(payment, refund, now=now):
        return why
    if refund.state == State.UNKNOWN:  # A pending refund exists, so its replay makes nothing.
        if hold := concerns.why_hold(refund, dict(concerns.find(payment, refund))):
            return f"It is held. {hold}"
        if why := _why_wait(payment, refund, now):
            return why
    if not f"{sent_to}/".startswith(f"{payment.settings.base_url}/"):
        return "The account's address has changed since this refund was sent."
    return None


def was_answered(payment: Payment, lookup: Lookup | None) -> bool:
    """Whether the provider has told all that it can, so that approval need not wait for it."""
    return lookup is None or isinstance(lookup.result, ObservedPayment) or payment.record.is_missing


def _was_just_read(payment: Payment, lookup: Lookup | None, now: datetime) -> bool:
    """Also true where the provider cannot be asked at all."""
    if lookup is None:
        return not payment.capabilities.has_lookup
    is_recent = abs(now - lookup.answered_at) <= LOOKUP_KEEPS_FOR
    return is_recent and isinstance(lookup.result, ObservedPayment)


def _may_show_shortly(payment: Payment, refund: Refund, now: datetime) -> bool:
    """A lost reply is looked up soon, but its replay still waits out the backoff's step."""
    since, first_step = refund.quiet_since, timedelta(seconds=payment.settings.recheck_seconds[0])
    return refund.rechecks > 0 and since is not None and since <= now < since + first_step


def _why_wait(payment: Payment, refund: Refund, now: datetime) -> str | None:
    for other in payment.refunds:
        if other is not refund and other.attempt_deadline and now < other.attempt_deadline:
            return "Another refund of this payment is being sent."
    captured, taken = payment.record.captured, payment.taken_up_beside(refund)
    if captured and taken.total + refund.amount_minor > captured.minor:
        return "It fits the payment only if another of its refunds fails."
    return None


def window_from(payment: Payment, now: datetime) -> tuple[datetime, datetime]:
    """The `first_sent_at` and `replay_until` of a first send, by whichever clock is behind."""
    start = now - timedelta(seconds=max(payment.account.clock_skew_seconds, 0))
    return start, start + replay_window(payment.settings, payment.capabilities)


def replay_window(settings: AccountSettings, capabilities: Capabilities) -> timedelta:
    seconds = settings.replay_window_seconds
    return timedelta(seconds=capabilities.replay_window_seconds if seconds is None else seconds)


def window_end(refund: Refund, window: timedelta) -> datetime | None:
    """A new config or release may shorten the stored window, and never lengthen it."""
    if refund.replay_until and refund.first_sent_at:
        return min(refund.replay_until, refund.first_sent_at + window)
    return refund.replay_until


def window_closes_at(payment: Payment, refund: Refund) -> datetime | None:
    """By the first clock to get there."""
    if (until := window_end(refund, replay_window(payment.settings, payment.capabilities))) is None:
        return None
    return until + timedelta(seconds=min(payment.account.clock_skew_seconds, 0))


def window_end_once_retracted(refund: Refund, *, now: datetime) -> datetime | None:
    """People may have settled with the customer since, so a replay must not make the refund now."""
    return refund.replay_until and min(refund.replay_until, now)


def why_not_replayable(payment: Payment, refund: Refund, *, now: datetime) -> str | None:
    """What rules a replay out before any lookup. `why_no_replay` is the whole test."""
    if refund.state not in (State.UNKNOWN, State.PENDING):
        return f"A refund that {stands(refund.state)} cannot be replayed."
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
