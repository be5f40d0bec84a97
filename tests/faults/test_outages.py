"""An account in trouble stops, has one case, and starts again by itself."""

import pytest

from refunds.models import Account, Case, Refund
from refunds.services import accounts
from tests.faults.matrix import assert_promises_hold, hear, providers, replay


def backlog(desk, count):
    return [desk.approved() for _ in range(count)]


def assert_all_are_made_once(desk, refunds):
    for _ in range(3):
        desk.work(minutes=15)
    for refund in Refund.objects.filter(state="unknown"):
        replay(desk, refund)
    desk.work(minutes=15)
    hear(desk)
    desk.work(minutes=15)
    assert [(desk.state(r), len(desk.at_provider(r))) for r in refunds] == [("succeeded", 1)] * len(
        refunds
    )
    assert desk.open_cases() == []
    assert_promises_hold()


def test_a_run_of_unknown_outcomes_stops_first_sends(desk):
    refunds = backlog(desk, 8)
    desk.provider.inject("lost_request", times="always")
    desk.work()

    assert [desk.state(refund) for refund in refunds] == ["unknown"] * 5 + ["approved"] * 3
    assert desk.open_cases() == ["account"] + ["unknown"] * 5
    desk.provider.clear_faults()
    assert_all_are_made_once(desk, refunds)


def test_unknown_outcomes_between_answers_stop_nothing(desk):
    refunds = backlog(desk, 7)
    for refund in refunds[:3] + refunds[4:]:
        desk.provider.inject("lost_reply", payment=refund.payment_reference)
    desk.work()

    assert desk.open_cases() == ["unknown"] * 6


def test_an_outage_that_the_check_meets_leaves_nothing_unknown(desk):
    refunds = backlog(desk, 7)
    desk.provider.go_down("reset")
    for _ in range(3):
        desk.work(minutes=30)

    assert {desk.state(refund) for refund in refunds} == {"approved"}
    assert desk.open_cases() == ["account"]
    desk.provider.come_up()
    assert_all_are_made_once(desk, refunds)


def test_a_key_that_may_only_read_is_one_case_and_fails_no_refund(desk):
    test_refused_credentials_are_one_case_and_fail_no_refund(desk, refusal="read_only")


@providers()
def test_refused_credentials_are_one_case_and_fail_no_refund(desk, refusal="refuse_credentials"):
    refunds = backlog(desk, 3)
    getattr(desk.provider, refusal)()
    desk.work()
    desk.work(hours=2)

    assert {desk.state(refund) for refund in refunds} == {"approved"}
    assert "credentials" in Case.objects.get().summary
    desk.provider.clear_faults()
    assert_all_are_made_once(desk, refunds)


def test_a_low_balance_is_one_case_that_ends_with_it(desk):
    refunds = backlog(desk, 3)
    desk.provider.low_balance()
    desk.work()

    assert "balance" in Case.objects.get().summary
    assert desk.provider.call_count("send") == 1
    desk.provider.low_balance(False)
    assert_all_are_made_once(desk, refunds)


def test_a_pause_stops_replays_but_not_lookups(desk):
    made, lost = desk.sent(fault="lost_reply"), desk.sent(fault="lost_request")
    accounts.pause_account(name=desk.account, actor=desk.cast.operator)
    desk.work(minutes=1)

    assert (desk.state(made), desk.state(lost)) == ("succeeded", "unknown")
    assert desk.provider.call_count("send") == 2
    accounts.resume_account(name=desk.account, actor=desk.cast.operator)
    assert_all_are_made_once(desk, [made, lost])


@pytest.mark.parametrize("on", ["send", "lookup"])
def test_retry_after_quiets_the_whole_account_for_that_long(desk, on):
    refunds = backlog(desk, 2)
    desk.provider.inject("refuse", on=on, status=429, retry_after=120)
    desk.work()
    calls = desk.provider.call_count()

    desk.work(seconds=119)
    assert (desk.provider.call_count(), desk.open_cases()) == (calls, [])
    desk.work(seconds=2)
    assert [desk.state(refund) for refund in refunds] == ["succeeded"] * 2
    assert not Account.objects.get().trouble


def test_refunds_that_fell_due_together_are_not_rechecked_together(desk):
    desk.configure_account(recheck_seconds=[600])
    desk.provider.start_refunds_as("pending")
    backlog(desk, 5)
    desk.work()

    now = desk.clock.now()
    waits = [(refund.next_action_at - now).total_seconds() for refund in Refund.objects.all()]
    assert 599 < min(waits) < max(waits) - 10 < 650
