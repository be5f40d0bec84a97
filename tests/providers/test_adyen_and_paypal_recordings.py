"""Other people's recordings of Adyen and PayPal. They are not part of this project."""

import json
from datetime import UTC, datetime

import pytest

from refunds.domain.money import Money
from tests.providers.helpers import KEY, MONEY, changes, read, send
from tests.support.schemas import SPECS

FOLDER = SPECS.parent / "recordings"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="The recordings are not here.")
ADYEN_REFUND, CAPTURE = "ADYEN_PSP_REFERENCE", "8F71337376765912W"


def eur(minor):
    return Money(minor, "EUR")


ERRORS = {
    "adyen/error-403-010": ("not_sent", "credentials", "010"),
    "adyen/payment-methods-error-403-901": ("not_sent", "credentials", "901"),
    "adyen/refund-error-401": ("not_sent", "credentials", "000"),
    "adyen/refund-error-137-amount": ("refused", None, "137"),
    "adyen/refund-error-167-payment": ("refused", None, "167"),
    "paypal/error-404": ("refused", None, "INVALID_RESOURCE_ID"),
}
MADE = {
    "adyen/refund-received": (ADYEN_REFUND, Money(1000, "USD"), "pending"),
    "adyen/refund-received-partial": (ADYEN_REFUND, Money(800, "USD"), "pending"),
    "paypal/refund-create": ("05D06182CG6087525", eur(100), "succeeded"),
    "paypal/refund-create-minimal": ("33791463E79430539", MONEY, "succeeded"),
}
ADYEN_OUTCOMES = {  # The payment, amount and status, and whether Adyen may repair it.
    "adyen/webhook-refund-true": ("ORIGINAL_PSP", eur(1500), "succeeded", False),
    "adyen/webhook-refund-false": ("ORIGINAL_PSP", eur(1500), "failed", False),
    "adyen/webhook-refund-failed": ("9913140798220028", eur(1000), "failed", True),
    "adyen/webhook-refunded-reversed": ("9913140798220028", eur(1000), "failed", False),
}
DISPUTES = {
    "adyen/webhook-chargeback": ("9913333333333333", eur(1000)),
    "paypal/webhook-dispute-created": ("45V487086B989905H", Money(1156, "USD")),
    "paypal/webhook-dispute-resolved": ("6C589962JJ4368547", Money(998, "USD")),
}
ORDERS = {  # What the first capture took, and its refunds.
    "paypal/order-capture": (Money(8699, "USD"), []),
    "paypal/order-get-captured": (eur(5678), []),
    "paypal/order-get-partly-refunded": (eur(10000), [("33791463E79430539", eur(1234))]),
}
TESTED_ALONE = [
    "adyen/webhook-cancel-or-refund",
    "paypal/webhook-sale-refunded",
    "paypal/capture-get",
    "paypal/refund-get",
    "paypal/transaction-search",
    "paypal/disputes-list",
]


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def play(server, name):
    exchange = recorded(name)
    server.reply(exchange["status"], exchange["body"], exchange["headers"])


def events(scripted, name):
    body, provider = recorded(name)["body"], name.partition("/")[0]
    mode = {"live": body["live"] == "true"} if provider == "adyen" else {}
    return scripted(provider, **mode).read_webhook(json.dumps(body).encode())


def test_every_file_has_a_test():
    files = {f"{p}/{f.stem}" for p in ("adyen", "paypal") for f in (FOLDER / p).glob("*.json")}
    assert files == {*ERRORS, *MADE, *ADYEN_OUTCOMES, *DISPUTES, *ORDERS, *TESTED_ALONE}


@pytest.mark.parametrize("name", ERRORS)
def test_an_error(scripted, server, name):
    play(server, name)
    reply = send(scripted(name.partition("/")[0]))
    assert (reply.outcome, reply.fault, reply.body["code"]) == ERRORS[name]
    assert reply.refund is None


@pytest.mark.parametrize("name", MADE)
def test_a_refund_that_was_taken(scripted, server, name):
    play(server, name)
    payment = recorded(name)["path"].split("/")[-2]
    refund = send(scripted(name.partition("/")[0]), payment).refund
    assert (refund.id, refund.money, refund.status) == MADE[name]
    assert refund.payment_id == payment


@pytest.mark.parametrize("name", ADYEN_OUTCOMES)
def test_an_outcome_at_adyen(scripted, name):
    [event] = events(scripted, name)
    refund = event.refund
    is_repairable = refund.provider_status in scripted("adyen").capabilities.repairable_failures
    assert (refund.payment_id, refund.money, refund.status, is_repairable) == ADYEN_OUTCOMES[name]
    assert not (event.stops_account or refund.marker or refund.failure_is_final)


@pytest.mark.parametrize("name", DISPUTES)
def test_a_dispute(scripted, name):
    [event] = events(scripted, name)
    assert (event.dispute.payment_id, event.dispute.money) == DISPUTES[name]


def test_a_cancelled_payment_is_no_refund(scripted):
    assert events(scripted, "adyen/webhook-cancel-or-refund") == ()


def test_a_sales_refund(scripted):
    [event] = events(scripted, "paypal/webhook-sale-refunded")
    assert (event.payment_id, event.refund_id) == ("9T0916710M1105906", "6YX43824R4443062K")
    assert event.claimed_status == "succeeded"


@pytest.mark.parametrize("name", ORDERS)
def test_an_order_is_found_by_its_captures_link(scripted, server, name):
    order = recorded(name)["body"]
    capture = order["purchase_units"][0]["payments"]["captures"][0]
    up = {"rel": "up", "href": f"https://api.paypal.com/v2/checkout/orders/{order['id']}"}
    for body in (capture | {"links": [up]}, order, {}):
        server.reply(200, body)
    payment = read(scripted("paypal"), capture["id"])
    assert (payment.captured, [(r.id, r.money) for r in payment.refunds]) == ORDERS[name]
    assert not (payment.has_unlisted_refunds or payment.disputed)


def test_a_capture_with_no_order_and_its_disputes(scripted, server):
    play(server, "paypal/capture-get")
    play(server, "paypal/disputes-list")
    payment = read(scripted("paypal"), "6F970540CL012725M")
    assert (payment.captured, payment.refunds, payment.disputed) == (eur(5678), (), True)


def test_a_refund_read_by_its_id(scripted, server):
    server.reply(200, recorded("paypal/capture-get")["body"] | {"id": CAPTURE})
    play(server, "paypal/refund-get")
    server.reply(200, {})
    known = {"known_refund_ids": ["33791463E79430539"], "until_key": KEY}
    [refund] = read(scripted("paypal"), CAPTURE, **known).refunds
    assert (refund.payment_id, refund.money, refund.status) == (CAPTURE, eur(1234), "succeeded")
    assert refund.created_at == datetime(2020, 8, 17, 14, 3, 55, tzinfo=UTC)


def test_a_payment_in_the_search_is_no_refund(scripted, server):
    play(server, "paypal/transaction-search")
    now = datetime(2014, 7, 12, tzinfo=UTC)
    page = changes(scripted("paypal"), datetime(2014, 7, 11, tzinfo=UTC), now=now)
    assert (page.events, page.refunds) == ((), ())
    assert "end_date=2014-07-12T00" in server.received[0].path  # Never a time to come.
