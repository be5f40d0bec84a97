import pytest

from refunds.domain.errors import Conflict
from refunds.domain.states import TRANSITIONS, State, Trigger, next_state


def triggers(source, target):
    return {t for (state, t), result in TRANSITIONS.items() if (state, result) == (source, target)}


def test_only_the_providers_word_or_a_finding_fails_an_unknown_refund():
    assert triggers(State.UNKNOWN, State.FAILED) == {Trigger.SEEN_FAILED, Trigger.FOUND_NOT_MADE}


def test_only_an_approved_refund_starts_sending():
    assert [state for state in State if triggers(state, State.SENDING)] == [State.APPROVED]


@pytest.mark.parametrize("state", [State.SENDING, State.UNKNOWN, State.PENDING, State.SUCCEEDED])
def test_a_refund_that_may_have_moved_money_cannot_be_cancelled(state):
    with pytest.raises(Conflict, match=f"(is|has) {state} cannot be cancelled"):
        next_state(state, Trigger.CANCELLED)


@pytest.mark.parametrize(
    ("state", "words"), [("succeeded", "has succeeded"), ("cancelled", "is cancelled")]
)
def test_a_refusal_says_how_the_refund_stands(state, words):
    with pytest.raises(Conflict, match=f"A refund that {words} cannot be approved"):
        next_state(state, Trigger.APPROVED)
