"""Failure points where a worker, the database or the provider stops."""

import pytest
from django.db import connection
from django.db.models import Q

from refunds import clients
from refunds.domain.schedule import work_allowed
from refunds.models import Account, Refund
from refunds.services import approving, lookups, requesting
from refunds.store.commit import commit
from tests.faults.matrix import (
    Killed,
    advance_with,
    assert_made_once,
    assert_promises_hold,
    can,
    close_the_window,
    finish,
    hear,
    journal,
    kill,
    pass_the_deadline,
    providers,
    replay,
    running_worker,
)
from tests.project.installation import eventually
from tests.support.providers import ADAPTERS
from tests.support.restores import end_the_wait, forget, release_all

KILLS = {"before the call": {"after": {1: kill}}, "after the call": {"before": {2: kill}}}


@providers()
@pytest.mark.parametrize("when", KILLS)
def test_f14_a_killed_workers_refund_is_unknown_and_then_recovered(desk, when):
    refund = desk.approved()
    with pytest.raises(Killed):
        advance_with(desk, **KILLS[when])
    assert len(desk.at_provider(refund)) == (when == "after the call")
    desk.work(seconds=29)
    assert desk.state(refund) == "sending"

    pass_the_deadline(desk, seconds=11)

    assert (desk.state(refund), desk.open_cases()) == ("unknown", ["unknown"]), "stuck unseen"
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers(documents_key_retention=True)
@pytest.mark.parametrize("when", KILLS)
def test_f14_a_worker_killed_in_a_replay_leaves_one_refund(desk, when):
    refund = desk.sent(fault="lost_request")
    desk.clock.advance(minutes=1)
    with pytest.raises(Killed):
        advance_with(desk, **KILLS[when])
    desk.work(minutes=1)

    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
@pytest.mark.parametrize("reply_is", ["kept", "given up"])
def test_f15_the_worker_reconnects_when_the_database_drops_it(
    desk, transactional_db, monkeypatch, reply_is
):
    monkeypatch.setattr("refunds.worker.account_worker.RECONNECT_SECONDS", 0.01)
    monkeypatch.setattr("refunds.worker.dispatcher.POLL_SECONDS", 30)
    if reply_is == "given up":
        monkeypatch.setattr("refunds.worker.account_worker.STEP_PATIENCE_SECONDS", 0)
    refund = desk.approved()
    gate = desk.provider.block_next_send(after_refunding=True)
    with running_worker() as worker:
        gate.wait_until_blocked(60)
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT count(pg_terminate_backend(pid, 10000)) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid()"
                " AND backend_type = 'client backend'"
            )
            assert cursor.fetchone()[0] > 0
        gate.release()

        def is_known():
            desk.clock.advance(seconds=5)
            worker._workers[desk.account].wake()
            return desk.state(refund) in ("pending", "succeeded")

        eventually(is_known)
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f16_a_worker_frozen_before_its_deadline_test_sends_nothing(desk):
    refund = desk.approved()

    def freeze():
        desk.work(minutes=1)
        finish(desk, refund)

    advance_with(desk, after={1: freeze})

    assert desk.provider.call_count("send") == 1
    assert_made_once(desk, refund)


@providers()
def test_f16_a_frozen_workers_proof_that_it_sent_nothing_does_not_undo_a_replay(desk):
    refund = desk.approved()

    def freeze():
        pass_the_deadline(desk)
        desk.provider.inject("lost_reply")
        replay(desk, refund)

    advance_with(desk, after={1: freeze})

    assert desk.state(refund) == "unknown"
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f16_a_worker_frozen_after_its_deadline_test_sends_the_same_key(desk):
    refund = desk.approved()
    adapter = clients.adapter_for(desk.account)

    def send_late(request, *, seconds_left):
        del adapter.send
        left = seconds_left()
        desk.work(minutes=1)
        finish(desk, refund)
        return adapter.send(request, seconds_left=lambda: left)

    adapter.send = send_late
    advance_with(desk)

    assert [each.key for each in desk.provider.requests("send")] == [refund.key] * 2
    assert_made_once(desk, refund)


@providers()
def test_f23_a_late_first_reply_does_not_undo_a_later_failure(desk):
    refund = desk.approved()

    def freeze():
        desk.work(minutes=1)
        finish(desk, refund)
        desk.provider.fail(desk.at_provider(refund)[0].id)
        hear(desk)
        if can(desk).has_lookup:
            lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
        assert desk.state(refund) == "failed"

    advance_with(desk, before={2: freeze})

    assert desk.state(refund) == "failed", "old news moved the state back"
    assert journal(refund) == ([] if can(desk).keeps_own_ledger else ["refund", "reversal"])
    assert desk.open_cases() == ["late_failure"]
    assert_promises_hold()


@providers()
def test_f23_a_late_pending_reply_does_not_undo_success(desk):
    refund = desk.approved()
    desk.provider.inject("stay_pending")

    def freeze():
        desk.work(minutes=1)
        desk.provider.settle_pending()
        finish(desk, refund)

    advance_with(desk, before={2: freeze})

    assert_made_once(desk, refund)


@providers()
def test_f23_a_replayed_body_does_not_prove_success(desk):
    desk.provider.inject("lagging_lookup")
    refund = desk.sent(fault="lost_reply")
    desk.provider.fail(desk.at_provider(refund)[0].id)

    assert replay(desk, refund).state != "succeeded"
    assert journal(refund) == []
    desk.provider.land_delayed()
    finish(desk, refund)
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("failed", 1)
    assert_promises_hold()


def restore_to_before(desk, act):
    """The database forgets all that `act` did. The provider does not."""
    forget(desk, act)
    # A wait that finds nothing, and a wrong release, leave the check as the last guard.
    end_the_wait(desk)
    release_all(desk)


@providers(has_lookup=True)
@pytest.mark.parametrize("backup_has", ["nothing", "the approval"])
def test_f26_after_a_restore_the_check_adopts_the_refund(desk, backup_has):
    fields = {"reference": "order-7", "payment": desk.payment()}
    if backup_has == "the approval":
        desk.approved(**fields)
    restore_to_before(desk, lambda: desk.sent(**fields))
    close_the_window(desk)

    refund = desk.sent(**fields)

    assert_made_once(desk, refund)
    assert desk.provider.call_count("send") == 1


@providers(has_lookup=False)
def test_f26_with_no_lookup_the_evidence_that_ends_the_wait_is_adopted(desk):
    fields = {"reference": "order-7", "payment": desk.payment()}
    restore_to_before(desk, lambda: desk.sent(**fields))
    close_the_window(desk)
    hear(desk)

    assert_made_once(desk, desk.sent(**fields))


def approve_many(desk, count):
    payments = desk.provider.add_payments(count, 250_00, "USD")
    intents = [desk.intent(payment=payment) for payment in payments]

    def step(unit):
        for each in requesting.add_intents(unit, intents, actor=desk.cast.requester):
            approving.add_approval(unit, each.refund, actor=desk.cast.approver, note="", seen=None)

    commit(step)
    return payments


@providers()
def test_f27_an_hours_outage_leaves_a_handful_unknown(desk, transactional_db, monkeypatch):
    """Only sends fail, which is the worst outage: no failed check warns of it."""
    monkeypatch.setattr("refunds.worker.dispatcher.POLL_SECONDS", 0.01)
    payments = approve_many(desk, 1000 if desk.account == next(iter(ADAPTERS)) else 30)
    desk.provider.inject("lost_request", times="always")
    doubtful = Refund.objects.filter(state__in=["sending", "unknown"])
    with running_worker():
        eventually(lambda: "account" in desk.open_cases())
        for _ in range(6):
            eventually(lambda: is_idle(desk))
            desk.clock.advance(minutes=10)
        eventually(lambda: is_idle(desk))
        assert doubtful.count() <= 20
        desk.provider.clear_faults()

        def is_all_sent():
            if is_idle(desk):
                desk.clock.advance(minutes=5)
            return not Refund.objects.filter(state__in=["approved", "sending"]).exists()

        eventually(is_all_sent)
    desk.work(minutes=61)  # The longest wait so far, and still inside PayPal's replay window.
    for refund in doubtful:
        replay(desk, refund)
    hear(desk)
    desk.work(hours=7)

    assert desk.provider.refund_counts() == dict.fromkeys(payments, 1)
    assert set(Refund.objects.values_list("state", flat=True)) == {"succeeded"}
    assert desk.open_cases() == []
    assert_promises_hold()


def is_idle(desk):
    """Nothing is due or in flight, so the clock can move without cutting a call short."""
    allowed = work_allowed(Account.objects.get(pk=desk.account), now=desk.clock.now())
    due = Q(work__in=allowed, next_action_at__lte=desk.clock.now())
    return not Refund.objects.filter(due | Q(attempt_deadline__isnull=False)).exists()
