"""Statements are what a refund costs, so their number is pinned."""

import pytest
from django.db import OperationalError

from refunds.models import Account
from refunds.rate_limiter import RateLimiter
from refunds.services import lookups
from refunds.store.commit import commit
from refunds.worker import resolver

SAVEPOINTS = 2  # In place of BEGIN and COMMIT, inside a test's transaction.


def test_a_refund_takes_a_claim_and_two_commits_of_seven_statements(
    desk, django_assert_num_queries
):
    desk.approved()
    account = Account.objects.get()
    with django_assert_num_queries(1 + 2 * (7 + SAVEPOINTS)):
        resolver.advance(*resolver.claim(account, limit=1))
    assert len(desk.provider.all_refunds()) == 1


@pytest.mark.parametrize("count", [1, 20])
def test_steps_that_commit_together_share_their_statements(desk, count, django_assert_num_queries):
    refunds = [desk.approved() for _ in range(count)]
    readings = {each.pk: lookups.read(lookups.read_unclaimed(each.pk)) for each in refunds}

    def all_steps(unit):
        unit.lock_refunds(readings)
        return [resolver.take_step(unit, unit.refund(pk), read) for pk, read in readings.items()]

    with django_assert_num_queries(7 + SAVEPOINTS):
        assert all(commit(all_steps))


def test_a_call_goes_out_although_its_turn_cannot_be_fetched(desk, monkeypatch):
    def away(limiter):
        raise OperationalError

    refund = desk.approved()
    monkeypatch.setattr("refunds.rate_limiter.BLOCK_KEEPS_SECONDS", 0)
    monkeypatch.setattr(RateLimiter, "_seconds_to_next_block", away)
    desk.work()
    assert desk.state(refund) == "succeeded"
