"""Failure points where a call or its answer goes astray."""

import pytest

from refunds import clients
from refunds.domain.errors import Conflict
from refunds.models import Account, Attempt
from refunds.providers.base import RefundRequest
from refunds.services import requesting
from refunds.simulator import NotSupported
from tests.faults.matrix import (
    Killed,
    advance_with,
    assert_made_once,
    assert_promises_hold,
    can,
    claim_not_made,
    close_the_window,
    confirm,
    finish,
    hear,
    journal,
    kill,
    pass_the_deadline,
    providers,
    replay,
    retry,
)
from tests.support.localstripe import localstripe  # noqa: F401


@providers()
def test_f01_a_lost_reply_is_unknown_until_the_refund_is_found(desk):
    refund = desk.sent(fault="lost_reply")
    assert (refund.state, desk.open_cases()) == ("unknown", ["unknown"])

    finish(desk, refund)

    assert_made_once(desk, refund)
    assert desk.provider.call_count("send") == (1 if can(desk).has_lookup else 2)


@providers()
def test_f02_a_lost_request_is_made_by_a_replay_under_the_same_key(desk):
    refund = desk.sent(fault="lost_request")
    assert (refund.state, desk.at_provider(refund)) == ("unknown", [])

    finish(desk, refund)

    assert_made_once(desk, refund)
    first, second = desk.provider.requests("send")
    assert (first.key, first.body) == (second.key, second.body)


@providers(documents_key_retention=False)
def test_f02_only_an_operator_replays_where_key_retention_is_not_documented(desk):
    refund = desk.sent(fault="lost_request")
    for _ in range(4):
        desk.work(hours=1)

    assert (desk.state(refund), desk.provider.call_count("send")) == ("unknown", 1)


@providers()
def test_f03_a_refused_connection_is_sent_later_and_starts_no_window(desk):
    refund = desk.approved()
    advance_with(desk, after={1: desk.provider.go_down})

    assert (desk.state(refund), refund.attempts_made) == ("approved", 1)
    assert (refund.replay_until, desk.open_cases()) == (None, [])
    desk.provider.come_up()
    close_the_window(desk)
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f04_a_refund_stays_pending_for_as_long_as_it_takes(desk):
    refund = desk.sent(fault="stay_pending")
    for _ in range(4):
        desk.work(days=20)

    assert (desk.state(refund), desk.open_cases()) == ("pending", ["overdue"])
    with pytest.raises(Conflict, match="cannot be replaced"):
        requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator)
    desk.provider.settle_pending()
    hear(desk)
    desk.work(days=1)
    assert_made_once(desk, refund)
    assert desk.provider.call_count("send") == 1


@providers()
def test_f05_a_cached_500_is_unknown_until_the_refund_appears(desk):
    refund = desk.sent(fault="cached_500_then_refund")
    assert [retry(desk, refund, hours=1) for _ in range(4)] == ["unknown"] * 4

    desk.provider.land_delayed()
    hear(desk)
    desk.work(hours=7)

    assert_made_once(desk, refund)


@providers()
def test_f06_a_replay_that_meets_the_running_request_changes_nothing(desk):
    refund = desk.sent(fault="still_running")

    assert (retry(desk, refund), desk.provider.call_count("send")) == ("unknown", 2)
    desk.provider.land_delayed()
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f07_a_request_that_lands_after_its_replay_makes_nothing(desk):
    refund = desk.sent(fault="delayed_request")
    finish(desk, refund)

    assert desk.provider.land_delayed() == 1
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
def test_f08_past_the_window_nobody_replays_and_two_people_decide(desk):
    refund = desk.sent(fault="lost_request")
    close_the_window(desk)
    desk.work(days=1)

    with pytest.raises(Conflict, match="window has closed"):
        replay(desk, refund)
    assert (desk.state(refund), desk.provider.call_count("send")) == ("unknown", 1)
    confirm(desk, claim_not_made(desk, refund))
    assert (desk.state(refund), desk.open_cases()) == ("failed", ["failed"])
    second = requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund
    finish(desk, desk.approve(second))
    assert_made_once(desk, second)


@providers()
def test_f08_a_refund_that_lookups_miss_is_not_made_again_past_the_window(desk):
    desk.provider.inject("lagging_lookup")
    refund = desk.sent(fault="lost_reply")
    close_the_window(desk)
    desk.work()

    desk.provider.land_delayed()
    hear(desk)
    desk.work(days=1)
    assert_made_once(desk, refund)


@providers()
def test_f09_a_refund_is_found_after_its_key_is_pruned(desk):
    refund = desk.sent(fault="lost_reply")
    close_the_window(desk)
    desk.work()
    hear(desk)

    assert_made_once(desk, refund)
    assert desk.provider.call_count("send") == 1


@providers()
@pytest.mark.parametrize("status", [400, 401, 404, 429, "already_refunded"])
def test_f10_a_refused_replay_says_nothing_of_the_first_attempt(desk, status):
    desk.provider.inject("lagging_lookup")
    refund = desk.sent(fault="lost_reply")
    if status == "already_refunded":
        desk.provider.inject(status)
    else:
        desk.provider.inject("refuse", status=status)

    assert retry(desk, refund) == "unknown", "a later refusal ended the doubt"
    assert desk.provider.call_count("send") == 2
    assert_promises_hold()
    desk.provider.land_delayed()
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
@pytest.mark.parametrize("fault", ["truncated_body", "html_body", "dripping_body"])
def test_f11_a_spoiled_reply_is_unknown_within_the_deadline(desk, fault):
    refund = desk.approved()
    desk.provider.inject(fault)

    def leave_one_second():
        desk.state(refund)
        desk.clock.advance(seconds=(refund.attempt_deadline - desk.clock.now()).total_seconds() - 1)

    # The drip never pauses for long, so a call with no total deadline would get its whole answer.
    advance_with(desk, after={1: leave_one_second} if fault == "dripping_body" else None)

    assert desk.state(refund) == "unknown"
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers()
@pytest.mark.parametrize("fault", ["wrong_amount", "wrong_currency", "wrong_payment"])
@pytest.mark.parametrize("reply", ["arrives", "is lost"])
def test_f12_our_marker_on_other_terms_is_a_mismatch(desk, fault, reply):
    try:
        desk.provider.inject(fault)
    except NotSupported:
        assert fault == "wrong_currency"
        pytest.skip("This provider has one currency.")
    refund = desk.sent(fault="lost_reply" if reply == "is lost" else None)
    desk.work(minutes=1)
    if "mismatch" not in desk.open_cases():
        finish(desk, refund)
    hear(desk)
    desk.work(hours=1)

    assert "mismatch" in desk.open_cases(refund)
    assert desk.state(refund) != "succeeded"
    assert (len(desk.provider.all_refunds()), journal(refund)) == (1, [])
    assert_promises_hold()


@providers(has_lookup=True)
def test_f13_a_lagging_lookup_leads_to_a_replay_that_makes_nothing(desk):
    desk.provider.inject("lagging_lookup")
    refund = desk.sent(fault="lost_reply")
    retry(desk, refund)
    assert desk.provider.call_count("send") == 2

    desk.provider.land_delayed()
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers(has_lookup=True)
def test_f13_ours_is_found_behind_two_pages_of_other_refunds(desk):
    refund = desk.sent(fault="lost_reply")
    desk.clock.advance(seconds=2)
    for _ in range(210):
        desk.provider.add_outside_refund(refund.payment_reference, 1, status="failed")
    desk.provider.inject("failing_lookup", skip=1)
    desk.work(minutes=1)
    desk.provider.clear_faults()
    desk.work(minutes=1)

    assert_made_once(desk, refund)
    assert desk.provider.call_count("send") == 1


@providers(has_lookup=True)
def test_f13_a_failed_lookup_is_no_miss_and_allows_no_replay(desk):
    refund = desk.sent(fault="lost_request")
    desk.provider.inject("failing_lookup", times="always")

    assert (retry(desk, refund), desk.provider.call_count("send")) == ("unknown", 1)
    desk.provider.clear_faults()
    finish(desk, refund)
    assert_made_once(desk, refund)


@providers(has_lookup=True)
def test_f28_looking_up_first_is_enough_where_keys_are_ignored(desk):
    desk.provider.ignore_keys()
    refund = desk.sent(fault="lost_reply")
    finish(desk, refund)

    assert_made_once(desk, refund)


@providers()
def test_f28_a_duplicate_from_ignored_keys_opens_a_case_and_pauses_the_account(desk):
    desk.provider.ignore_keys()
    refund = desk.sent(fault="delayed_request")
    retry(desk, refund)
    desk.provider.land_delayed()
    hear(desk)
    desk.work(minutes=1)
    waiting = desk.sent()

    assert len(desk.at_provider(refund)) == 2
    assert desk.open_cases() == ["account", "duplicate"]
    assert Account.objects.get().paused
    assert (waiting.state, desk.at_provider(waiting)) == ("approved", [])
    assert_promises_hold()


@pytest.fixture
def on_localstripe(desk, localstripe, monkeypatch):  # noqa: F811
    # Its clock cannot be moved with the test's, so the desk would take each move for a step.
    monkeypatch.setattr("refunds.providers.http.read_date_header", lambda value: None)
    desk.add_account("localstripe", localstripe)
    payment = localstripe.add_payment(250_00)
    desk.account = "localstripe"
    return desk.approved(payment=payment)


def test_f28_localstripe_gets_one_refund_when_the_worker_dies(desk, on_localstripe, localstripe):  # noqa: F811
    refund = on_localstripe
    with pytest.raises(Killed):
        advance_with(desk, before={2: kill})
    pass_the_deadline(desk)
    assert desk.state(refund) == "unknown"
    desk.work(minutes=1)

    (made,) = localstripe.refunds_for(refund.payment_reference)
    assert (desk.state(refund), refund.provider_refund_id) == ("succeeded", made["id"])
    assert_promises_hold()


def test_f28_a_duplicate_at_localstripe_is_detected(desk, on_localstripe, localstripe):  # noqa: F811
    refund = on_localstripe
    with pytest.raises(Killed):
        advance_with(desk, after={1: kill})
    desk.work(minutes=1)
    desk.work(minutes=1)
    first = Attempt.objects.get(number=1)
    late = RefundRequest(url=first.url, headers=first.headers, body=first.body)
    clients.adapter_for(desk.account).send(late, seconds_left=lambda: 30)
    desk.work(minutes=1)

    assert len(localstripe.refunds_for(refund.payment_reference)) == 2
    assert desk.open_cases() == ["account", "duplicate"]
    assert_promises_hold()
