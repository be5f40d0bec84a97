import io

import pytest

from reconciliation.models import Announcement
from refunds.models import Case
from refunds.services import accounts, cases, findings
from refunds.services.batches.importing import import_file
from tests.support.inbound import deliver


def test_case_is_announced_once_and_without_the_customer(desk, heard):
    refund = desk.sent(fault="refuse", customer="Ann Lee")
    assert not heard(seconds=30)

    [message] = heard()

    assert "1 case needs a person" in message
    assert f"{refund.reference}, $100.00" in message
    assert "Ann" not in message
    assert not heard(days=1)


@pytest.mark.parametrize("window", [{}, {"replay_window_seconds": 36000}], ids=["full", "cut"])
def test_unknown_refund_is_quiet_until_its_window_nears_its_end(desk, heard, window):
    desk.sent(fault="cached_500")
    desk.configure_account(**window)
    hours = 10 if window else 23

    assert not heard(hours=hours - 4, minutes=-5)
    assert "1 replay window is about to close" in heard(minutes=10)[0]
    assert not heard(hours=3)
    assert "1 case needs a person" in heard(hours=1)[0]


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_unknown_refund_that_only_an_operator_replays_needs_a_person(desk, heard):
    desk.sent(fault="lost_request")
    assert "1 case needs a person" in heard()[0]


@pytest.mark.parametrize("provider_name", ["stripe", "fragment"])
def test_outage_is_one_message(desk, heard):
    for _ in range(12):
        desk.approved()
    desk.provider.inject("lost_request", times="always")
    messages = []
    for _ in range(12):
        desk.work()
        messages += heard(minutes=7)

    assert Case.objects.filter(kind="unknown").count() >= 5
    [message] = messages
    assert "1 account is in trouble" in message
    assert "needs a person" not in message


def test_trouble_is_news_even_after_a_pause(desk, heard):
    accounts.pause_account(name="stripe", actor=desk.cast.operator, reason="Checking")
    assert "1 account is paused" in heard()[0]
    desk.provider.refuse_credentials()
    desk.request()
    desk.work()
    assert "refuses the credentials" in heard()[0]


def test_waiting_approvals_are_grouped_and_later_ones_follow(desk, heard):
    waiting = [desk.request() for _ in range(13)]
    desk.work()
    desk.approve(waiting.pop())

    [message] = heard()
    assert "12 refunds are waiting for approval" in message
    assert "and 2 more" in message

    desk.approve(waiting.pop())
    desk.request()
    desk.work()
    assert not heard(minutes=2)
    assert "1 refund is waiting" in heard()[0]
    assert Announcement.objects.count() == 12


def test_refund_that_a_tier_will_approve_is_not_announced(desk, heard):
    desk.configure(approval={"tiers": [{"currency": "USD", "approvers": 0, "daily_total": "500"}]})
    desk.request()
    assert not heard()


def test_batch_is_one_line(desk, heard):
    rows = [f"r{n},stripe,{desk.payment()},5.00,USD,Cancelled" for n in range(3)]
    text = "\n".join(["reference,account,payment,amount,currency,reason", *rows])
    import_file(file=io.BytesIO(text.encode()), name="show.csv", actor=desk.cast.requester)
    desk.work()

    [message] = heard()

    assert "show.csv: $15.00" in message
    assert "refunds are waiting" not in message


def test_second_person_is_called_for(desk, heard):
    failed, unknown = desk.sent(fault="refuse"), desk.sent(fault="cached_500")
    heard()
    operator = desk.cast.operator
    cases.close_case(
        case_id=failed.cases.get().pk, actor=operator, resolution="not_owed", note="No"
    )
    findings.record_finding(refund_id=unknown.pk, actor=operator, outcome="not_made", evidence="No")

    [message] = heard()

    assert "1 case needs a second person" in message
    assert "1 finding needs a second person" in message


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_finding_on_a_failure_that_may_be_repaired_calls_for_a_second_person(desk, heard):
    refund = desk.sent()
    deliver(desk)
    desk.clock.advance(days=1)
    desk.provider.fail(refund.provider_refund_id)
    deliver(desk)
    heard()
    findings.record_finding(
        refund_id=refund.pk, actor=desk.cast.operator, outcome="not_made", evidence="Ticket 7"
    )

    assert "1 finding needs a second person" in "".join(heard())
