"""Stripe lists Refund objects that return no money to a customer."""

import pytest

from reconciliation.models import StoredNotice
from refunds.models import ProviderRefund
from tests.support.books import movements
from tests.support.inbound import deliver, sweep

KINDS = {
    "partial capture": lambda stripe, payment: stripe.release_authorisation(payment, 100_00),
    "cancelled hold": lambda stripe, payment: stripe.release_authorisation(payment, 250_00),
    "transfer reversal": lambda stripe, payment: stripe.reverse_transfer(payment, 100_00),
}


def test_all_that_was_captured_can_be_refunded_after_a_partial_capture(desk):
    payment = desk.payment("250.00")
    desk.provider.release_authorisation(payment, 100_00)
    refund = desk.sent("150.00", payment=payment)

    assert (refund.state, desk.open_cases()) == ("succeeded", [])
    assert [r.amount_minor for r in desk.at_provider(refund) if not r.outside] == [150_00]


def test_a_cancelled_hold_has_nothing_to_refund(desk):
    payment = desk.payment("250.00")
    desk.provider.release_authorisation(payment, 250_00)
    refund = desk.sent(payment=payment)

    assert (refund.state, desk.provider.call_count("send")) == ("failed", 0)
    assert "Only $0.00" in refund.failure
    assert not ProviderRefund.objects.exists()


@pytest.mark.parametrize("hear", [deliver, sweep])
@pytest.mark.parametrize("kind", KINDS)
def test_none_is_recorded_or_asked_about_again(desk, kind, hear):
    KINDS[kind](desk.provider, desk.payment("250.00"))
    hear(desk)

    assert (ProviderRefund.objects.count(), desk.open_cases()) == (0, [])
    assert not StoredNotice.objects.exclude(due_at=None).exists()


@pytest.mark.parametrize("hear", [deliver, sweep])
def test_a_real_refund_of_the_released_amount_still_counts(desk, hear):
    payment = desk.payment("250.00")
    desk.provider.release_authorisation(payment, 100_00)
    real = desk.provider.add_outside_refund(payment, 100_00)
    hear(desk)

    assert [row.provider_id for row in ProviderRefund.objects.all()] == [real.id]
    assert desk.open_cases() == ["outside_refund"]


def test_a_release_that_an_earlier_version_recorded_stops_counting(desk):
    payment = desk.payment("250.00")
    release = desk.provider.add_outside_refund(payment, 100_00)
    sweep(desk)
    assert movements().count() == 1
    release.details["release"] = True  # The copy shares this with the simulator's books.
    refund = desk.sent("150.00", payment=payment, reference="the-rest")

    assert not ProviderRefund.objects.get(provider_id=release.id).is_live
    assert movements().filter(kind="reversal").count() == 1
    assert not any(token.startswith("outside_refund") for token in refund.concerns)
    assert "outside_refund" not in desk.open_cases()
