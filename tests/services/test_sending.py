import pytest

from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.services import replaying
from tests.support.books import movements
from tests.support.observing import observe


def test_an_approved_refund_is_made_once(each_desk):
    refund = each_desk.sent()

    assert refund.state == ("pending" if each_desk.account == "adyen" else "succeeded")
    assert [made.marker for made in each_desk.at_provider(refund)] == [refund.key]


def test_a_refund_that_awaits_approval_is_not_sent(each_desk):
    refund = each_desk.request()
    each_desk.work(days=2)

    assert each_desk.state(refund) == "awaiting_approval"
    assert each_desk.at_provider(refund) == []


def test_a_stripe_refund_costs_two_calls_once_approved(desk):
    desk.work()  # A worker asks once, at its start, whose key it holds.
    refund = desk.approved()
    calls_before = desk.provider.call_count()
    desk.work()
    desk.work(days=1)

    assert desk.state(refund) == "succeeded"
    assert desk.provider.call_count() - calls_before == 2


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
    assert movements().count() <= 1


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"amount": "250.01"}, "Only $250.00 of the payment is left"),
        ({"currency": "EUR"}, "The payment is in USD"),
        ({"payment": "pi_nowhere"}, "has no payment pi_nowhere"),
    ],
)
def test_the_check_fails_what_the_payment_cannot_take(desk, fields, why):
    refund = desk.sent(**{"payment": desk.payment("250.00"), **fields})

    assert (refund.state, desk.open_cases()) == ("failed", ["failed"])
    assert why in refund.failure
    assert desk.provider.call_count("send") == 0


@pytest.mark.parametrize("provider_name", ["fragment", "paypal"])
def test_a_mistyped_payment_fails_with_a_case(desk):
    refund = desk.sent(payment="NOWHERE1")

    assert (refund.state, desk.open_cases()) == ("failed", ["failed"])
    assert desk.provider.call_count("send") == 0


def test_nothing_is_sent_unchecked(desk):
    refund = desk.approved()
    desk.provider.inject("failing_lookup")
    desk.work()
    assert (desk.state(refund), desk.provider.call_count("send")) == ("approved", 0)

    desk.work(seconds=6)
    assert desk.state(refund) == "succeeded"


def test_a_refund_that_fits_only_if_another_fails_waits_for_it(desk):
    payment = desk.payment("150.00")
    desk.provider.inject("stay_pending")
    first = desk.sent("100.00", payment=payment)
    second = desk.sent("90.00", payment=payment)
    assert (second.state, desk.provider.call_count("send")) == ("approved", 1)

    desk.work(hours=2)
    assert desk.open_cases(second) == ["overdue"]
    desk.provider.fail(first.provider_refund_id)
    desk.work(hours=1)

    assert (desk.state(first), desk.state(second)) == ("failed", "succeeded")
    assert desk.open_cases() == ["failed"]


def test_a_providers_odd_text_does_not_keep_its_evidence_out(desk):
    refund = desk.sent(fault="stay_pending")
    seen = ObservedRefund(
        id=refund.provider_refund_id,
        payment_id=refund.payment_reference,
        money=refund.money,
        status=Status.FAILED,
        failure="a\x00b \\u0000",
    )
    observe(account="stripe", source=Source.REPORT, asked_at=desk.clock.now(), refunds=[seen])

    assert desk.state(refund) == "failed"
    assert refund.failure == "a\N{REPLACEMENT CHARACTER}b \\u0000"
