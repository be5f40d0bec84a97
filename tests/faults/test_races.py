"""Failure points where callers, people and workers meet, each on a connection of its own."""

import threading
from contextlib import suppress
from functools import partial

import pytest

from refunds.domain.errors import Conflict
from refunds.models import Refund
from refunds.services import approving, lookups, requesting, sending
from refunds.worker import resolver
from tests.faults.matrix import (
    assert_made_once,
    assert_promises_hold,
    finish,
    hear,
    providers,
    race,
    replay,
)

pytestmark = pytest.mark.usefixtures("transactional_db")


def workers_on(*refunds):
    """Workers whose leases have run out, so that the queue keeps none of them apart."""
    return [partial(resolver.advance, lookups.read_unclaimed(refund.pk)) for refund in refunds]


def dawdle_before_committing(monkeypatch):
    """The first worker to decide waits for a second, which only a lock can keep out."""
    meeting, begin = threading.Barrier(2), sending.carry_out

    def begin_slowly(*arguments, **options):
        open_attempt = begin(*arguments, **options)
        with suppress(threading.BrokenBarrierError):
            meeting.wait(0.5)
        return open_attempt

    monkeypatch.setattr(sending, "carry_out", begin_slowly)


@providers()
def test_f17_workers_and_a_double_click_make_one_attempt_at_a_time(desk):
    refund = desk.approved()
    desk.provider.inject("lost_request")
    desk.provider.ignore_keys()  # So that a second attempt would show as a second refund.
    lone = threading.Semaphore(0)

    def while_one_call_is_held(*acts):
        gate = desk.provider.block_next_send()

        def counted(act):
            try:
                return act()
            finally:
                lone.release()

        def release_after_the_others():
            gate.wait_until_blocked(60)
            others_ended = [lone.acquire(timeout=60) for _ in acts[1:]]
            gate.release()
            assert all(others_ended) and lone.acquire(timeout=60)

        race(release_after_the_others, *(partial(counted, act) for act in acts))

    while_one_call_is_held(*workers_on(refund, refund, refund))
    assert (desk.state(refund), desk.provider.call_count("send")) == ("unknown", 1)
    click = partial(replay, desk, refund)
    while_one_call_is_held(click, click, *workers_on(refund, refund))

    assert desk.provider.call_count("send") == 2
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f18_one_reference_posted_many_times_at_once_is_one_intent(desk):
    intent = desk.intent()
    post = partial(requesting.request_refund, intent=intent, actor=desk.cast.shop)

    results = race(*[post] * 8)

    assert sorted(result.is_new for result in results) == [False] * 7 + [True]
    refund = Refund.objects.get()
    assert {result.refund.pk for result in results} == {refund.pk}
    finish(desk, desk.approve(refund))
    assert_made_once(desk, refund)


@providers(has_lookup=True)
def test_f19_only_what_fits_is_sent_and_an_unknown_amount_stays_reserved(desk, monkeypatch):
    payment = desk.payment("250.00")
    refunds = [desk.approved(amount, payment=payment) for amount in ("150.00", "160.00")]
    desk.provider.inject("lost_request", times="always")
    dawdle_before_committing(monkeypatch)

    race(*workers_on(*refunds))

    assert desk.provider.call_count("send") == 1, "more was sent than the payment holds"
    waiting, sent = sorted(refunds, key=desk.state)
    desk.work(minutes=30)
    assert (desk.state(waiting), desk.state(sent)) == ("approved", "unknown")
    assert {each.key for each in desk.provider.requests("send")} == {sent.key}
    desk.provider.clear_faults()
    finish(desk, sent)
    assert (desk.state(waiting), desk.state(sent)) == ("failed", "succeeded")
    assert [made.marker for made in desk.provider.refunds_for(payment)] == [sent.key]
    assert_promises_hold()


@providers()
def test_f20_a_cancellation_either_stops_the_send_or_is_refused(desk):
    def cancel(refund, once=lambda: None):
        once()
        return approving.cancel_refund(refund_id=refund.pk, actor=desk.cast.requester)

    for _ in range(4):
        refund = desk.approved()
        answer, _ = race(partial(cancel, refund), *workers_on(refund))
        was_refused = isinstance(answer, Conflict)
        assert len(desk.at_provider(refund)) == was_refused
        assert (desk.state(refund) == "cancelled") != was_refused

    early = desk.approved()
    (worker,) = workers_on(early)
    cancel(early)
    worker()
    assert (desk.state(early), desk.at_provider(early)) == ("cancelled", [])

    late, gate = desk.approved(), desk.provider.block_next_send()

    def cancel_in_flight():
        try:
            return cancel(late, partial(gate.wait_until_blocked, 60))
        finally:
            gate.release()

    answer, _ = race(cancel_in_flight, *workers_on(late))
    hear(desk)
    assert isinstance(answer, Conflict)
    assert_made_once(desk, late)
