"""Answers to a read that a well-behaved simulator never gives."""

import pytest

from refunds.domain.evidence import FailedLookup, Status
from refunds.domain.money import Money
from tests.providers.helpers import (
    KEY,
    LONG_AGO,
    OTHER_KEY,
    changes,
    paypal_refund,
    read,
    stripe_refund,
    walk,
)

MISSING = {"error": {"type": "invalid_request_error", "code": "resource_missing"}}
NOT_FOUND = {"name": "RESOURCE_NOT_FOUND"}


def page(*items, has_more=False):
    return {"data": list(items), "has_more": has_more}


def intent(refunds=None, **changes):
    amounts = {"amount": 9000, "captured": True, "amount_captured": 9000, "amount_refunded": 0}
    charge = {"id": "ch_1", "currency": "usd", "refunds": refunds or page(), **amounts}
    return {"id": "pi_1", "currency": "usd", "latest_charge": charge | changes}


def capture(status="PARTIALLY_REFUNDED", order="O1"):
    return {
        "id": "CAP1",
        "status": status,
        "amount": {"value": "90.00", "currency_code": "USD"},
        "supplementary_data": {"related_ids": {"order_id": order}},
    }


def order(*refunds, captures=("CAP1",)):
    payments = {"captures": [{"id": id} for id in captures], "refunds": refunds}
    return {"id": "O1", "purchase_units": [{}, {"payments": payments}]}


def answer(server, *bodies):
    for body in bodies:
        server.reply(404 if body in (MISSING, NOT_FOUND) else 200, body)


@pytest.mark.parametrize("name", ["stripe", "fragment", "paypal"])
@pytest.mark.parametrize(
    ("status", "body"),
    [
        (404, b"A proxy's page"),
        (200, b"<html>"),
        (200, {}),
        (200, {"data": {"payment": None}, "errors": [{"message": "Try again"}]}),
    ],
)
def test_only_the_providers_own_word_means_no_such_payment(scripted, server, name, status, body):
    server.reply(status, body)
    assert read(scripted(name)).no_such_payment is False


@pytest.mark.parametrize(
    "second",
    [MISSING, page(has_more=True), page(stripe_refund(), has_more=True), page({"id": "x"})],
)
def test_a_walk_that_does_not_end_well_is_no_miss(scripted, server, second):
    first = page(stripe_refund(), has_more=True)
    answer(server, intent(first), first, second)
    failed = read(scripted("stripe"))
    assert isinstance(failed, FailedLookup)
    assert not failed.no_such_payment


def test_a_refund_that_only_the_total_counts_shows_as_unlisted(scripted, server):
    answer(server, intent(page(stripe_refund()), amount_refunded=4000))
    assert read(scripted("stripe")).unlisted_minor == 1500


def test_a_known_refund_that_the_list_lacks_is_fetched(scripted, server):
    answer(server, intent(), MISSING, stripe_refund())
    payment = read(scripted("stripe"), known_refund_ids=["../x", "re_typo", "re_1"])
    assert [refund.id for refund in payment.refunds] == ["re_1"]


def test_our_key_on_another_payment_does_not_rename_the_payment(scripted, server):
    answer(server, intent(page(stripe_refund(payment_intent="pi_2", charge="ch_2"))))
    payment = read(scripted("stripe"), until_key=KEY)
    assert (payment.id, payment.refunds[0].payment_id) == ("pi_1", "pi_2")


def test_an_unpaid_intent_has_nothing_to_refund(scripted, server):
    answer(server, intent() | {"latest_charge": None})
    assert read(scripted("stripe")).captured == Money(0, "USD")


def test_a_sweep_passes_an_odd_refund_and_trusts_only_failures_among_old_events(scripted, server):
    def event(**changes):
        return {
            "id": "evt_1",
            "type": "refund.updated",
            "data": {"object": stripe_refund(**changes)},
        }

    events = page(event(id="re_2", status="failed"), event(id="re_3", status="requires_action"))
    answer(
        server, page(stripe_refund(id="re_odd", currency="xyz"), stripe_refund()), events, page()
    )
    new, changed, _ = walk(scripted("stripe"), LONG_AGO)
    assert [refund.id for refund in new.refunds + changed.refunds] == ["re_1", "re_2"]
    assert "re_odd" in new.events[0].unreadable
    assert [(n.refund_id, n.claimed_status) for n in changed.events] == [("re_3", Status.PENDING)]


def test_a_fragment_list_that_is_cut_short_shows_as_unlisted(scripted, server):
    payment = {
        "ik": "order-17",
        "amount": "9000",
        "refundedAmount": "700",
        "refunds": {"nodes": []},
    }
    answer(server, {"data": {"payment": payment}})
    assert read(scripted("fragment")).unlisted_minor == 700


def test_only_this_captures_refunds_count(scripted, server):
    theirs = paypal_refund("CAP2", id="R2", custom_id=OTHER_KEY)
    answer(server, capture(), order(theirs, paypal_refund(), captures=("CAP1", "CAP2")), {})
    assert [refund.id for refund in read(scripted("paypal")).refunds] == ["R1"]


def test_a_listed_refund_without_a_marker_is_fetched(scripted, server):
    whole = paypal_refund(custom_id="the-orders-own", invoice_id=KEY)
    answer(server, capture(), order(paypal_refund(custom_id="")), whole)
    assert read(scripted("paypal"), until_key=KEY).refunds[0].marker == KEY


@pytest.mark.parametrize(
    "bodies",
    [[capture(order=None)], [capture(), NOT_FOUND]],
    ids=["no order", "order gone"],
)
def test_refunds_that_paypal_cannot_list_are_of_an_unknown_total(scripted, server, bodies):
    answer(server, *bodies, {})
    assert read(scripted("paypal")).has_unlisted_refunds


def test_a_captures_link_leads_to_its_order(scripted, server):
    up = {"rel": "up", "href": "https://api.paypal.com/v2/checkout/orders/ORD9"}
    answer(server, capture(order=None) | {"links": [up]}, order(paypal_refund()), {})
    assert read(scripted("paypal")).refunds[0].marker == KEY
    assert server.received[1].path == "/v2/checkout/orders/ORD9"


def test_a_refund_that_names_none_of_its_orders_captures_is_no_miss(scripted, server):
    listed = order(paypal_refund(""), captures=("CAP1", "CAP2"))
    answer(server, capture(), listed, paypal_refund(""), {})
    failed = read(scripted("paypal"))
    assert isinstance(failed, FailedLookup)
    assert not failed.no_such_payment


def test_a_capture_with_no_order_and_no_refunds_can_be_refunded(scripted, server):
    answer(server, capture("COMPLETED", order=None), {})
    assert read(scripted("paypal")).captured == Money(9000, "USD")


def test_a_next_link_gives_only_its_token(scripted, server):
    link = {"rel": "next", "href": f"{server.url}/elsewhere?next_page_token=t2"}
    answer(server, {"links": [link]}, {})
    adapter = scripted("paypal")
    first = changes(adapter, LONG_AGO, cursor={"token": ""})
    assert changes(adapter, LONG_AGO, cursor=first.cursor).cursor is None
    assert server.received[1].path.startswith("/v1/customer/disputes?")
    assert server.received[1].path.endswith("next_page_token=t2")


def test_adyen_says_why_it_cannot_read_and_makes_no_call(scripted, server):
    adapter = scripted("adyen")
    assert "no call that reads a refund" in read(adapter).detail
    assert isinstance(changes(adapter, LONG_AGO), FailedLookup)
    assert server.received == []
