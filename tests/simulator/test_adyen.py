import json

import pytest

from tests.support.schemas import check_adyen_webhook, check_reply, check_request


@pytest.fixture
def name():
    return "adyen"


def outcomes(provider):
    bodies = (json.loads(hook.body) for hook in provider.take_webhooks())
    items = (body["notificationItems"][0]["NotificationRequestItem"] for body in bodies)
    return [(item["eventCode"], item["success"]) for item in items]


def test_an_over_refund_is_received_and_fails_by_webhook(provider, caller, payment):
    reply = caller.send(payment, amount=100_01)

    assert (reply.status_code, reply.json()["status"]) == (201, "received")
    assert outcomes(provider) == [("REFUND", "false")]


@pytest.mark.parametrize(
    ("reason", "code"), [("", "REFUND_FAILED"), ("reversed", "REFUNDED_REVERSED")]
)
def test_only_outcomes_are_announced(provider, caller, payment, reason, code):
    provider.start_refunds_as("pending")
    refund = caller.refund_id(caller.send(payment))
    assert outcomes(provider) == []

    provider.settle(refund)
    provider.fail(refund, reason=reason)
    assert outcomes(provider) == [("REFUND", "true"), (code, "true")]


@pytest.mark.parametrize(("currency", "sent", "minor"), [("CLP", 500, 5), ("IDR", 5, 500)])
def test_amounts_are_in_adyens_own_units(provider, caller, currency, sent, minor):
    reply = caller.send(provider.add_payment(1000, currency), amount=sent, currency=currency)

    assert reply.json()["amount"]["value"] == sent
    assert provider.all_refunds()[0].amount_minor == minor


def test_the_key_store_being_down_is_transient(provider, caller, payment):
    provider.inject("refuse", status=503)
    reply = caller.send(payment)

    assert (caller.code(reply), reply.headers["transient-error"]) == ("703", "true")


def test_replies_and_webhooks_fit_the_published_schemas(provider, caller, payment):
    replies = [caller.send(payment, key) for key in "ab"] + [caller.send("NONE", "c")]
    provider.fail(caller.refund_id(replies[0]))
    provider.fail(caller.refund_id(replies[1]), reason="reversed")
    provider.dispute(payment)

    for reply in replies:
        path = reply.request.url.path
        check_request("adyen-checkout", "POST", path, body=reply.request.content)
        check_reply("adyen-checkout", "POST", path, reply.status_code, reply.json())
    assert len(provider.webhooks()) == 5
    for hook in provider.webhooks():
        check_adyen_webhook(json.loads(hook.body))
