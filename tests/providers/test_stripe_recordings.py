"""Stripe's replies as other people recorded them. They are kept outside this repository."""

import json

import pytest

from refunds.domain.evidence import AccountFault, Outcome, Status
from refunds.domain.money import Money
from tests.providers.helpers import read, send
from tests.providers.test_lookups import answer, page
from tests.support.schemas import SPECS

FOLDER = SPECS.parent / "recordings" / "stripe"
pytestmark = pytest.mark.skipif(not FOLDER.is_dir(), reason="There is no folder of recordings.")

CONNECT = ("reverse_transfer", "refund_application_fee")
PAYMENTS = {  # What was captured, and the choices that a refund must state.
    "charge-get": (Money(4500, "USD"), ()),
    "charge-get-connect-destination": (Money(1000, "USD"), CONNECT),
    "charge-get-refunds-expanded-basil": (Money(3000, "USD"), ()),
    "payment-intent-cancel": (Money(0, "USD"), ()),
    "payment-intent-cancel-released-authorisation": (Money(0, "GBP"), ()),
    "payment-intent-create-refunds-expanded": (Money(3000, "USD"), ()),
    "payment-intent-get": (Money(2500, "USD"), ()),
    "payment-intent-uncaptured": (Money(0, "USD"), ()),
}
REFUNDS = {
    "refund-create-basil": 1000,
    "refund-create-by-payment-intent": 800,
    "refund-create-first-partial": 1000,
    "refund-create-second-partial": 500,
}
ERRORS = {
    "error-401": (Outcome.NOT_SENT, AccountFault.CREDENTIALS),
    "error-already-refunded-no-code": (Outcome.REFUSED, None),
}
WEBHOOKS = {  # The claimed status, the claimed total and the disputed amount.
    "webhook-charge-dispute-closed": (None, None, Money(1000, "USD")),
    "webhook-charge-dispute-created": (None, None, Money(100, "USD")),
    "webhook-charge-refund-updated": (Status.SUCCEEDED, None, None),
    "webhook-charge-refunded": (None, Money(100, "USD"), None),
    "webhook-refund-created": (Status.SUCCEEDED, None, None),
    "webhook-refund-updated": (Status.SUCCEEDED, None, None),
}


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def test_every_file_has_a_test():
    assert {path.stem for path in FOLDER.iterdir()} == {*PAYMENTS, *REFUNDS, *ERRORS, *WEBHOOKS}


@pytest.mark.parametrize("name", PAYMENTS)
def test_a_payment(scripted, server, name):
    body = recorded(name)["body"]
    answer(server, body)
    if isinstance(charge := body.get("latest_charge"), str):  # Recorded with no expansion.
        ids = {"id": charge, "payment_intent": body["id"]}
        amounts = dict.fromkeys(("amount", "amount_captured"), body["amount_received"])
        answer(server, recorded("charge-get")["body"] | ids | amounts)
    answer(server, page())
    payment = read(scripted("stripe"), body["id"])
    assert (payment.captured, payment.choices) == PAYMENTS[name]
    assert (payment.refunds, payment.unlisted_minor, payment.disputed) == ((), 0, False)
    assert payment.id.startswith("pi_")
    assert body["id"] in (payment.id, *payment.aliases)
    assert payment.customer.startswith("cus_")


def test_the_payers_name_and_email(scripted, server):
    body = recorded("charge-get")["body"]
    answer(server, body, page())
    paid = read(scripted("stripe"), body["id"])
    assert (paid.customer_name, paid.customer_email) == ("Example Person", "person@example.com")


@pytest.mark.parametrize("name", REFUNDS)
def test_a_refund(scripted, server, name):
    body = recorded(name)["body"]
    answer(server, body)
    refund = send(scripted("stripe")).refund
    assert (refund.id, refund.payment_id) == (body["id"], body["payment_intent"])
    assert (refund.money, refund.status) == (Money(REFUNDS[name], "USD"), Status.SUCCEEDED)


@pytest.mark.parametrize("name", ERRORS)
def test_an_error(scripted, server, name):
    server.reply(recorded(name)["status"], recorded(name)["body"])
    reply = send(scripted("stripe"))
    assert (reply.outcome, reply.fault) == ERRORS[name]


@pytest.mark.parametrize("name", WEBHOOKS)
def test_a_webhook(scripted, name):
    body = recorded(name)["body"]
    (event,) = scripted("stripe").read_webhook(json.dumps(body).encode())
    about = body["data"]["object"]
    assert event.payment_id == (about["payment_intent"] or about.get("charge") or about["id"])
    disputed = event.dispute and event.dispute.money
    assert (event.claimed_status, event.claimed_total, disputed) == WEBHOOKS[name]
