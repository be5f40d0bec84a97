import pytest

from refunds.providers.registry import ADAPTERS
from tests.faults.simulation.episode import play


@pytest.mark.parametrize("seed", range(len(ADAPTERS)))
def test_the_promises_hold_after_every_step(db, seed):
    _, tally = play(seed)

    assert tally["refunds"] > 0


def test_a_seed_tells_the_same_story_again(db):
    assert play(100) == play(100)
