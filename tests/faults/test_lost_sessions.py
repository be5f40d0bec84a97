"""A worker's database session ends. It may be dead, or alive and about to send."""

from contextlib import contextmanager
from itertools import pairwise

import pytest
from django.db import connection

from reconciliation.models import Sweep
from refunds import clock
from refunds.domain.errors import Conflict
from refunds.models import Account, Attempt, Observation, Refund
from refunds.queries.timeline import timeline
from refunds.services import accounts
from refunds.worker import presence, resolver
from refunds.worker.inline import work_until_idle
from tests.faults.matrix import (
    Killed,
    advance_with,
    assert_made_once,
    can,
    claim_not_made,
    confirm,
    finish,
    kill,
    providers,
    replay,
)
from tests.faults.test_crashes import KILLS
from tests.project.installation import Installation, eventually

GONE = 7  # A worker's number, which no session has announced.


@contextmanager
def session_of(number):
    presence.announce(number)
    try:
        yield
    finally:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_unlock_all()")


def claim(desk, **options):
    return resolver.claim(Account.objects.get(pk=desk.account), **{"limit": 1} | options)


def die(desk, when):
    with pytest.raises(Killed):
        advance_with(desk, worker=GONE, **KILLS[when])


def take_up(desk, *, seconds=0):
    """Another worker's polls, now and in each of so many seconds."""
    for passed in [0, *[1] * seconds]:
        desk.clock.advance(seconds=passed)
        presence.release_abandoned()
        desk.work()


def sends(desk):
    return desk.provider.call_count("send")


@providers(has_lookup=True)
def test_f14_what_a_killed_worker_made_is_found_with_no_wait(desk):
    refund = desk.approved()
    die(desk, "after the call")

    take_up(desk)

    assert desk.state(refund) in ("pending", "succeeded")
    finish(desk, refund)
    assert_made_once(desk, refund)
    assert sends(desk) == 1
    assert not Observation.objects.filter(source="replay").exists()
    assert refund.claimed_by is None


@providers(has_lookup=True)
def test_f14_so_is_a_refund_that_it_approved_and_sent_in_one_step(desk):
    tier = {"currency": "USD", "approvers": 0, "daily_total": "500.00"}
    desk.configure(approval={"tiers": [tier]})
    refund = desk.request()
    die(desk, "after the call")

    take_up(desk)

    assert desk.state(refund) in ("pending", "succeeded")


def test_f14_so_is_a_refund_that_a_person_approved_while_it_was_read(desk):
    refund = desk.request()
    with pytest.raises(Killed):
        advance_with(desk, worker=GONE, before={1: lambda: desk.approve(refund), 2: kill})

    take_up(desk)

    assert desk.state(refund) == "succeeded"


def test_f14_the_deadline_of_a_refund_that_was_found_casts_no_doubt_on_it(desk):
    refund = desk.approved()
    die(desk, "after the call")

    take_up(desk, seconds=36)

    assert (desk.state(refund), refund.attempt_deadline) == ("succeeded", None)
    assert refund.last_evidence == (
        "No reply to this attempt was stored. Other evidence shows the refund as succeeded."
    )


def test_f14_the_timeline_claims_no_call_that_may_not_have_been_made(desk):
    refund = desk.approved()
    die(desk, "before the call")

    assert sends(desk) == 0
    assert timeline(Refund.objects.get(pk=refund.pk))[-1].summary == "Began sending to Stripe"


def test_f14_the_payments_next_refund_goes_at_the_deadline(desk):
    first = desk.approved()
    second = desk.request("30.00", payment=first.payment_reference)
    die(desk, "after the call")
    desk.approve(second)
    desk.work()

    take_up(desk, seconds=34)
    assert sends(desk) == 1
    take_up(desk, seconds=1)

    assert [each.amount_minor for each in desk.at_provider(first)] == [100_00, 30_00]


def test_f14_a_refund_that_shows_late_is_still_found_before_the_deadline(desk):
    refund = desk.approved()
    desk.provider.inject("delayed_request", seconds=3)
    die(desk, "after the call")
    take_up(desk, seconds=2)
    assert desk.state(refund) == "sending"

    take_up(desk, seconds=2)

    assert_made_once(desk, refund)


@providers()
def test_f14_what_a_killed_worker_had_only_claimed_goes_first(desk):
    refund = desk.approved()
    desk.clock.advance(seconds=1)
    desk.approved()
    claim(desk, worker=GONE)
    desk.clock.advance(seconds=1)

    assert presence.release_abandoned() == 1
    work_until_idle(limit=1)

    assert (len(desk.at_provider(refund)), sends(desk)) == (1, 1)


@providers()
def test_f14_a_replay_and_a_finding_wait_for_the_deadline(desk):
    refund = desk.approved()
    die(desk, "before the call")
    before = desk.provider.call_count()

    take_up(desk, seconds=34)

    assert (desk.state(refund), sends(desk)) == ("sending", 0), "it did not wait"
    if not can(desk).has_lookup:
        assert desk.provider.call_count() == before
    assert Observation.objects.filter(outcome="missed").count() <= 8
    for act in (replay, claim_not_made):
        with pytest.raises(Conflict):
            act(desk, refund)
    take_up(desk, seconds=1)
    assert sends(desk) == (can(desk).has_lookup and can(desk).documents_key_retention)
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers(has_lookup=True, documents_key_retention=True)
def test_f14_a_killed_replay_is_looked_up_and_not_repeated_before_its_deadline(desk):
    refund = desk.sent(fault="lost_request")
    finding = claim_not_made(desk, refund)
    desk.clock.advance(seconds=6)
    die(desk, "before the call")

    take_up(desk, seconds=34)

    assert sends(desk) == 1
    with pytest.raises(Conflict, match="in flight"):
        replay(desk, refund)
    with pytest.raises(Conflict, match="too early"):
        confirm(desk, finding)
    take_up(desk, seconds=35)  # The backoff's second step, however many lookups there were.
    assert_made_once(desk, refund)


@providers()
@pytest.mark.parametrize("moment", ["before its attempt", "before its call", "before its record"])
def test_f15_a_worker_that_only_lost_its_session_goes_on_and_one_refund_is_sent(desk, moment):
    refund = desk.approved()
    desk.provider.ignore_keys()

    def others_act():
        take_up(desk, seconds=10)

    at = {
        "before its attempt": {"before": {1: others_act}},
        "before its call": {"after": {1: others_act}},
        "before its record": {"before": {2: others_act}},
    }
    advance_with(desk, worker=GONE, **at[moment])

    finish(desk, refund)
    assert_made_once(desk, refund)
    assert sends(desk) == 1


def test_a_worker_that_is_there_keeps_its_claims(desk):
    desk.approved()
    with session_of(GONE + 1):
        claim(desk, worker=GONE + 1)
        assert presence.release_abandoned() == 0
    assert presence.release_abandoned() == 1


@pytest.mark.parametrize("fault", [None, "lost_reply", "stay_pending", "failing_lookup"])
def test_work_that_a_worker_finished_is_not_brought_forward(desk, fault):
    desk.approved()
    if fault:
        desk.provider.inject(fault)
    advance_with(desk, worker=GONE)
    desk.request()
    advance_with(desk, worker=GONE)

    assert presence.release_abandoned() == 0


def test_a_persons_replay_belongs_to_no_worker(desk, monkeypatch):
    refund = desk.approved()
    desk.provider.inject("lost_request")
    advance_with(desk, worker=GONE)
    monkeypatch.setattr("refunds.services.sending.call", lambda *_: kill())
    with pytest.raises(Killed):
        replay(desk, refund)

    assert presence.release_abandoned() == 0
    assert desk.work(seconds=34) == 0


@pytest.mark.parametrize("backup_has", ["a claim", "an open attempt"])
def test_claims_in_a_restored_database_lead_to_no_send(desk, backup_has):
    desk.approved()
    claim(desk, worker=GONE) if backup_has == "a claim" else die(desk, "before the call")
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())

    take_up(desk, seconds=45)

    assert sends(desk) == 0


@providers(has_lookup=True, documents_key_retention=True)
def test_a_lost_reply_is_looked_up_after_a_second_and_replayed_only_after_five(desk):
    made, lost = desk.sent(fault="lost_reply"), desk.sent(fault="lost_request")

    take_up(desk, seconds=1)
    assert (desk.state(made), desk.state(lost)) == ("succeeded", "unknown")
    take_up(desk, seconds=4)
    assert sends(desk) == 2
    take_up(desk, seconds=2)

    assert_made_once(desk, lost)


def test_a_replays_lost_reply_is_looked_up_after_a_second(desk):
    refund = desk.sent(fault="lost_request")
    desk.provider.inject("lost_reply")
    desk.work(seconds=6)
    assert (desk.state(refund), sends(desk)) == ("unknown", 2)

    desk.work(seconds=1)

    assert_made_once(desk, refund)


def test_replays_that_all_fail_keep_to_the_backoff(desk):
    desk.provider.inject("lost_request", times="always")
    refund = desk.sent()
    for _ in range(200):
        desk.work(seconds=1)

    times = Attempt.objects.filter(refund=refund).order_by("number").values_list("started_at")
    waits = [(later - earlier).total_seconds() for (earlier,), (later,) in pairwise(times)]
    assert all(wait >= step for wait, step in zip(waits, (5, 30, 120), strict=True))


@pytest.mark.parametrize("taker", ["a second worker", "the restarted worker"])
def test_f14_after_sigkill_nothing_but_the_replay_waits(
    desk, database_url, tmp_path, monkeypatch, request, taker
):
    """The lease and the deadline are five minutes off, which is far past this test's patience."""
    monkeypatch.setattr(clock, "source", clock._database_time)
    live = Installation(tmp_path / "home", DATABASE_URL=database_url)
    request.addfinalizer(live.close)
    live.configure_stripe(desk.provider, call_timeout_seconds=300, fetch_reports=False)
    first = live.start("worker")
    # The first sweep would find the refund too. The next is minutes off.
    eventually(lambda: desk.provider.call_count("list") and Sweep.objects.filter(started_at=None))
    made, claimed, unsent = refunds = [desk.request() for _ in range(3)]
    eventually(lambda: not Refund.objects.exclude(next_action_at=None))  # Read for the approver.
    block = desk.provider.block_next_send
    gates = [
        block(payment=made.payment_reference, after_refunding=True),
        block(payment=claimed.payment_reference, on="lookup"),
        block(payment=unsent.payment_reference),
    ]
    for each in refunds:
        desk.approve(each)
    for gate in gates:
        gate.wait_until_blocked(90)
    if taker == "a second worker":
        live.start("worker")
        eventually(lambda: workers_present() == 2)
    assert [desk.state(each) for each in refunds] == ["sending", "approved", "sending"]

    first.kill()
    if taker == "the restarted worker":
        live.start("worker")

    misses = Observation.objects.filter(refund=unsent, summary__contains="found nothing")
    eventually(lambda: Refund.objects.filter(state="succeeded").count() == 2 and misses.exists())
    assert [len(desk.at_provider(each)) for each in refunds] == [1, 1, 0]
    assert (desk.state(unsent), Attempt.objects.count()) == ("sending", 3)
    assert Observation.objects.filter(refund=made, source="lookup", outcome="found").exists()
    gates[-1].release()  # The dead worker's request arrives after all.
    eventually(lambda: desk.state(unsent) == "succeeded")
    for each in refunds:
        assert_made_once(desk, each)
    assert sends(desk) == 3


def workers_present():
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT count(*) FROM pg_locks JOIN pg_database ON oid = database"
            " WHERE classid = %s AND datname = current_database()",
            [presence.WORKER_LOCK],
        )
        return cursor.fetchone()[0]
