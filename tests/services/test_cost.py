"""Statements are what a refund costs, so their number is pinned."""

import pytest
from django.db import OperationalError, connection

from refunds.models import Account, Payment
from refunds.rate_limiter import RateLimiter
from refunds.services.approving import cancel_refund
from refunds.store.commit import commit_on
from refunds.store.statements import fields_of
from refunds.store.unit_of_work import UnitOfWork
from refunds.worker import resolver
from refunds.worker.account_worker import Step, commit_together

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
@pytest.mark.parametrize("was_read", [True, False])
def test_steps_that_commit_together_share_their_statements(
    desk, count, was_read, django_assert_num_queries
):
    """A payment's first read also asks whether the desk knows it by its other id."""
    for _ in range(count):
        desk.approved()
    if not was_read:
        Payment.objects.update(read_at=None, other_id=None)
    steps = []

    def keep(refund_id, step, aliases):
        steps.append(Step.on_refund(refund_id, step, aliases))

    for claimed in resolver.claim(Account.objects.get(), limit=count):
        resolver.advance(claimed, keep)
    with django_assert_num_queries(7 + (not was_read) + SAVEPOINTS):
        attempts = commit_together(steps)
    assert len(attempts) == count
    assert all(attempts)


@pytest.mark.usefixtures("new_tables")
def test_a_plan_made_for_small_tables_scans_none(desk):
    """The connection keeps it as they grow."""
    refunds = [desk.approved() for _ in range(3)]
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE refunds_refund, refunds_payment, refunds_balance, refunds_case")
        cursor.execute("RESET enable_seqscan")  # A test's one transaction outlasts each commit.
        scans = "SELECT sum(seq_scan) FROM pg_stat_xact_user_tables"
        before = cursor.execute(scans).fetchone()
        for refund in refunds:
            cancel_refund(refund_id=refund.pk, actor=refund.requested_by)
        assert cursor.execute(scans).fetchone() == before


def test_a_commit_reads_rows_as_the_orm_does(desk):
    refund = desk.sent()
    payment = commit_on(refund.pk, UnitOfWork.payment_of)
    for row in (payment.account, payment.record, *payment.refunds, *payment.provider_refunds):
        stored = type(row).objects.get(pk=row.pk)
        for name in fields_of(type(row)):
            assert getattr(row, name) == getattr(stored, name), name


def test_a_call_goes_out_although_its_turn_cannot_be_fetched(desk, monkeypatch):
    def away(limiter):
        raise OperationalError

    refund = desk.approved()
    monkeypatch.setattr("refunds.rate_limiter.BLOCK_KEEPS_SECONDS", 0)
    monkeypatch.setattr(RateLimiter, "_seconds_to_next_block", away)
    desk.work()
    assert desk.state(refund) == "succeeded"
