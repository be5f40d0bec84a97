"""The states of a refund and the legal moves between them, as data."""

from enum import StrEnum

from refunds.domain.errors import Conflict
from refunds.domain.evidence import Status


class State(StrEnum):
    AWAITING_APPROVAL = "awaiting_approval"
    APPROVED = "approved"
    SENDING = "sending"
    UNKNOWN = "unknown"
    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class Trigger(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    CANCELLED = "cancelled"
    CHECK_REFUSED = "check_refused"
    SENT = "sent"
    NOT_SENT = "not_sent"
    REFUSED = "refused"
    IN_DOUBT = "in_doubt"
    SEEN_PENDING = "seen_pending"
    SEEN_SUCCEEDED = "seen_succeeded"
    SEEN_FAILED = "seen_failed"
    FOUND_NOT_MADE = "found_not_made"
    RETRACTED = "retracted"


UNSENT = frozenset({State.AWAITING_APPROVAL, State.APPROVED})
IN_DOUBT = frozenset({State.SENDING, State.UNKNOWN})
UNRESOLVED = IN_DOUBT | {State.PENDING}
LIVE = UNRESOLVED | {State.SUCCEEDED}  # The money has moved, or may have.
REPLACEABLE = frozenset({State.FAILED, State.REJECTED, State.CANCELLED})

SEEN: dict[str, Trigger] = {
    Status.PENDING: Trigger.SEEN_PENDING,
    Status.SUCCEEDED: Trigger.SEEN_SUCCEEDED,
    Status.FAILED: Trigger.SEEN_FAILED,
}

TRANSITIONS: dict[tuple[str, Trigger], State] = {
    (State.AWAITING_APPROVAL, Trigger.APPROVED): State.APPROVED,
    (State.AWAITING_APPROVAL, Trigger.REJECTED): State.REJECTED,
    (State.AWAITING_APPROVAL, Trigger.CANCELLED): State.CANCELLED,
    (State.APPROVED, Trigger.CANCELLED): State.CANCELLED,
    (State.APPROVED, Trigger.CHECK_REFUSED): State.FAILED,
    (State.APPROVED, Trigger.SENT): State.SENDING,
    # Only from `sending`: once an attempt is in doubt, no later refusal speaks for it.
    (State.SENDING, Trigger.NOT_SENT): State.APPROVED,
    (State.SENDING, Trigger.REFUSED): State.FAILED,
    (State.SENDING, Trigger.IN_DOUBT): State.UNKNOWN,
    (State.UNKNOWN, Trigger.FOUND_NOT_MADE): State.FAILED,
    (State.PENDING, Trigger.FOUND_NOT_MADE): State.FAILED,
    # The finding that alone gave it this state was taken back.
    (State.PENDING, Trigger.RETRACTED): State.UNKNOWN,
    (State.SUCCEEDED, Trigger.RETRACTED): State.UNKNOWN,
    (State.FAILED, Trigger.RETRACTED): State.UNKNOWN,
    # A refund at the provider with our exact key outranks whatever the desk believed.
    **{(state, trigger): State(status) for state in State for status, trigger in SEEN.items()},
}


def next_state(state: str, trigger: Trigger) -> State:
    if (state, trigger) not in TRANSITIONS:
        message = f"A refund that {stands(state)} cannot be {spoken(trigger)}."
        raise Conflict("wrong_state", message)
    return TRANSITIONS[state, trigger]


def spoken(name: str) -> str:
    return name.replace("_", " ")


def stands(state: str) -> str:
    """With its verb, as in "is pending" and "has failed"."""
    return f"{'has' if state in (State.SUCCEEDED, State.FAILED) else 'is'} {spoken(state)}"
