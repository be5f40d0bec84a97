import pytest

from tests.faults.simulation.episode import play
from tests.faults.trace import trace_of
from tests.support.providers import ADAPTERS


@pytest.mark.parametrize("seed", range(2 * len(ADAPTERS)))
def test_the_promises_hold_after_every_step(db, seed):
    _, tally = play(seed)

    assert tally["refunds"] > 0


def test_a_seed_tells_the_same_story_again(db):
    assert play(100) == play(100)


def test_a_trace_has_the_calls_and_the_end_states_and_is_the_same_again(db):
    trace = trace_of(8)

    assert " send POST /v1/refunds " in trace
    assert "refund order-1-return " in trace
    assert trace_of(8) == trace
