import pytest

from reconciliation.invariants import find_breaches
from refunds.models import JournalEntry
from refunds.operations import replaying


def test_an_approved_refund_is_made_once(each_desk):
    refund = each_desk.sent()

    assert refund.state == ("pending" if each_desk.account == "adyen" else "succeeded")
    assert [made.marker for made in each_desk.at_provider(refund)] == [refund.key]
    assert list(find_breaches()) == []


def test_a_refund_that_awaits_approval_is_not_sent(each_desk):
    refund = each_desk.request()
    each_desk.work(days=2)

    assert each_desk.state(refund) == "awaiting_approval"
    assert each_desk.at_provider(refund) == []


def test_a_stripe_refund_costs_three_calls_once_approved(desk):
    refund = desk.approved()
    calls_before = desk.provider.call_count()
    desk.work()
    desk.work(days=1)

    assert desk.state(refund) == "succeeded"
    assert desk.provider.call_count() - calls_before == 3


@pytest.mark.parametrize("fault", ["lost_reply", "lost_request"])
def test_a_lost_call_is_unknown_until_it_is_recovered(each_desk, fault):
    desk = each_desk
    refund = desk.sent(fault=fault)
    assert (refund.state, desk.open_cases()) == ("unknown", ["unknown"])

    desk.work(seconds=6)
    if desk.state(refund) == "unknown":
        replaying.replay(refund_id=refund.pk, actor=desk.cast.operator)

    assert desk.state(refund) in ("succeeded", "pending")
    assert len(desk.at_provider(refund)) == 1
    assert desk.open_cases() == []
    assert JournalEntry.objects.count() <= 1
    assert list(find_breaches()) == []
