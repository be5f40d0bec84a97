from datetime import timedelta

import pytest
from django.db import transaction

from reconciliation.posting import post_due
from refunds import jobs
from refunds.domain.errors import InvalidInput
from refunds.models import LedgerPosting
from refunds.services.lookups import look_up, look_up_payment

SECTION = {"to": "books", "refund_type": "refund_out", "reversal_type": "refund_back"}


@pytest.fixture
def ledger(desk):
    fragment = desk.simulator.provider("fragment")
    desk.add_account("books", fragment)
    desk.configure(ledger_posting=SECTION)
    return fragment


def post(desk, **after):
    desk.clock.advance(**after)
    post_due(time_box=timedelta(minutes=1))


def ours(ledger):
    return [entry for entry in ledger.ledger_entries() if entry.posted_by == "client"]


def test_a_lost_ledger_reply_posts_once_and_says_nothing_of_the_refund(desk, ledger):
    refund = desk.sent()
    ledger.inject("lost_reply", on="ledger")
    post(desk)
    assert LedgerPosting.objects.get().next_try_at is not None

    post(desk, minutes=1)
    post(desk, days=1)

    assert [(e.type, e.content["parameters"]["amount"]) for e in ours(ledger)] == [
        ("refund_out", "10000")
    ]
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)


def test_a_reversal_waits_for_its_refund_and_has_a_key_of_its_own(desk, ledger):
    refund = desk.sent()
    ledger.inject("lost_request", on="ledger")
    post(desk)
    desk.provider.fail(refund.provider_refund_id)
    look_up(refund_id=refund.pk, actor=desk.cast.operator)
    post(desk)
    assert ours(ledger) == []

    post(desk, minutes=1)

    assert [entry.type for entry in ours(ledger)] == ["refund_out", "refund_back"]


def test_a_native_refund_is_never_posted(desk, ledger):
    refund = desk.sent(account="books", payment=ledger.add_payment(100_00, "USD"))
    post(desk)
    assert (refund.state, ours(ledger)) == ("succeeded", [])


def test_refused_postings_open_one_case_and_follow_a_corrected_config(desk, ledger):
    desk.sent()
    desk.sent()
    ledger.inject("refuse", on="ledger", times="always")
    for _ in range(4):
        post(desk, hours=1)
    assert desk.open_cases() == ["posting"]

    ledger.clear_faults()
    desk.configure(ledger_posting={**SECTION, "refund_type": "corrected"})
    post(desk, hours=2)

    assert ([entry.type for entry in ours(ledger)], desk.open_cases()) == (["corrected"] * 2, [])


def test_only_an_account_with_a_ledger_takes_postings(desk):
    with pytest.raises(InvalidInput, match="ledger_posting: to must name"):
        desk.configure(ledger_posting={**SECTION, "to": "stripe"})


def test_a_refund_that_a_restore_lost_is_not_posted_again_as_an_outside_one(desk, ledger):
    backup = transaction.savepoint()
    payment = desk.sent().payment_reference
    post(desk)
    transaction.savepoint_rollback(backup)

    look_up_payment(account="stripe", payment_id=payment, options={})
    post(desk)

    posting = LedgerPosting.objects.get()
    assert (posting.entry.refund, posting.next_try_at) == (None, None)
    assert len(ours(ledger)) == 1


@pytest.mark.django_db(transaction=True)
def test_the_job_posts_with_any_client_id_written_in_place(desk, ledger, monkeypatch):
    """The desk hides a credential wherever it is quoted, and these occur in replies and keys."""
    client_ids = ["id", "1", "refund", "desk", "ik", "e", "-", "main", "true", "secret", 'a "b":&é']
    job = jobs.all_jobs()["post_to_ledger"]
    for count, client_id in enumerate(client_ids, 1):
        monkeypatch.setattr("refunds.simulator.dialects.base.CLIENT_ID", client_id)
        monkeypatch.setattr("refunds.simulator.dialects.fragment.CLIENT_ID", client_id)
        desk.add_account("books", ledger, client_id=client_id)
        desk.sent()
        ledger.inject("refuse", on="ledger")
        for _ in range(2):
            jobs.run(job.name)
            assert job.failures([""]) == {}, client_id
            desk.clock.advance(minutes=1)

        assert len(ours(ledger)) == count, client_id
    posted = LedgerPosting.objects.values_list("ledger_entry_id", "failures")
    assert sorted(posted) == sorted((entry.id, 1) for entry in ours(ledger))
