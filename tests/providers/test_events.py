"""Webhook bodies at the edges. The usual ones come from the simulator, in test_simulated.py."""

import json

import pytest

from refunds.domain.evidence import Status
from refunds.domain.money import Money
from tests.providers.helpers import KEY, config_for, paypal_refund, stripe_refund
from tests.support.providers import ADAPTERS


@pytest.fixture
def events(connect):
    def events(name, body, **settings):
        adapter = connect(config_for(name, "http://127.0.0.1"), **settings)
        return adapter.read_webhook(body if isinstance(body, bytes) else json.dumps(body).encode())

    return events


def adyen(code="REFUND", success="true", live="false", **changes):
    item = {
        "eventCode": code,
        "success": success,
        "pspReference": "R1",
        "originalReference": "P1",
        "merchantAccountCode": "TestMerchant",
        "merchantReference": KEY,
        "amount": {"value": 500, "currency": "CLP"},
        "eventDate": "2027-01-01T01:00:00+01:00",
    }
    return {"live": live, "notificationItems": [{"NotificationRequestItem": item | changes}]}


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_unknown_event_gives_nothing(events, name):
    new = {"type": "new", "event_type": "NEW", "data": {"object": {}}, "resource": {}}
    for body in (b"", b"[]", b"{}", new | adyen("NEW")):
        assert events(name, body) == ()


@pytest.mark.parametrize(
    ("code", "success", "status"),
    [
        ("REFUND", "true", Status.SUCCEEDED),
        ("REFUND", "false", Status.FAILED),
        ("REFUND_FAILED", "true", Status.FAILED),
        ("REFUNDED_REVERSED", "true", Status.FAILED),
    ],
)
def test_an_adyen_event_is_the_evidence(events, code, success, status):
    (found,) = events("adyen", adyen(code, success))
    refund = found.refund
    assert (refund.id, refund.payment_id, refund.marker) == ("R1", "P1", KEY)
    assert (refund.status, refund.money) == (status, Money(5, "CLP"))


def test_adyen_events_that_move_no_money_give_nothing(events):
    cancel = adyen("CANCEL_OR_REFUND", additionalData={"modification.action": "cancel"})
    assert events("adyen", cancel) == events("adyen", adyen("REFUND_FAILED", "false")) == ()


def test_the_payments_own_reference_is_no_marker(events):
    (found,) = events("adyen", adyen(merchantReference="order-17"))
    assert (found.refund.id, found.refund.marker) == ("R1", "")


def test_a_live_adyen_host_takes_only_live_events(events):
    live = {"base_url": "https://1-shop-checkout-live.adyenpayments.com/checkout"}
    assert events("adyen", adyen(live="true"), **live)[0].refund
    assert events("adyen", adyen(live="false"), **live)[0].not_ours


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("adyen", adyen(amount={"value": 550, "currency": "CLP"})),
        ("stripe", {"type": "refund.failed", "data": {"object": stripe_refund(amount="x")}}),
        ("paypal", {"event_type": "PAYMENT.REFUND.FAILED", "resource": {}}),
    ],
)
def test_an_unreadable_refund_event_is_not_dropped_in_silence(events, name, body):
    (found,) = events(name, body)
    assert found.unreadable
    assert found.refund is None


def test_a_connected_accounts_event_says_how_to_look_it_up(events):
    body = {"type": "refund.created", "account": "acct_1", "data": {"object": stripe_refund()}}
    (found,) = events("stripe", body)
    assert (found.options, found.payment_aliases) == ({"connected_account": "acct_1"}, ("ch_1",))


def test_a_paypal_reversal_never_passes_for_our_refund(events):
    body = {"event_type": "PAYMENT.CAPTURE.REVERSED", "resource": paypal_refund()}
    (found,) = events("paypal", body)
    assert (found.payment_id, found.refund_id, found.marker) == ("CAP1", "", "")
