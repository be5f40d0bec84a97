"""What each answer to a send proves."""

import copy

import pytest

from refunds.domain.evidence import AccountFault, Outcome, Status
from refunds.domain.money import Money
from tests.providers.helpers import (
    KEY,
    MONEY,
    PAYMENTS,
    made_reply,
    paypal_refund,
    send,
    stripe_refund,
)
from tests.support.providers import ADAPTERS

REFUSED, NOT_SENT, UNKNOWN = Outcome.REFUSED, Outcome.NOT_SENT, Outcome.UNKNOWN
TRANSIENT = {"transient-error": "true"}


def stripe(code=None, type="invalid_request_error"):
    return {"error": {"type": type, "code": code}}


def fragment(typename="BadRequestError", code="400", retryable=False):
    error = {"__typename": typename, "code": code, "message": "No.", "retryable": retryable}
    return {"data": {"refundPayment": error}}


def adyen(code):
    return {"errorCode": code, "errorType": "validation", "pspReference": "NOTAREFUND"}


def paypal(*issues):
    return {"name": "ERROR", "debug_id": "d1", "details": [{"issue": issue} for issue in issues]}


TABLES = {
    "stripe": [
        (400, stripe("charge_already_refunded"), REFUSED),
        (402, stripe(), REFUSED),
        (404, stripe("resource_missing"), REFUSED),
        (403, stripe(), NOT_SENT),
        (429, stripe("lock_timeout"), NOT_SENT),
        (409, stripe("idempotency_key_in_use"), UNKNOWN),
        (400, stripe("idempotency_key_in_use"), UNKNOWN),
        (400, stripe(type="idempotency_error"), UNKNOWN),
        (500, stripe(type="api_error"), UNKNOWN),
        (200, stripe_refund(currency="xyz"), UNKNOWN),
        (200, stripe_refund(currency="isk", amount=550), UNKNOWN),
        (200, stripe_refund(amount=2500.0), UNKNOWN),
        (200, stripe_refund(amount=-1), UNKNOWN),
    ],
    "fragment": [
        (200, fragment(), REFUSED),
        (200, fragment(code="ik_request_body_mismatch"), UNKNOWN),
        (200, fragment(code="IkConflict"), UNKNOWN),
        (200, fragment(code="409"), UNKNOWN),
        (200, fragment(retryable=True), UNKNOWN),
        (200, fragment("InternalError"), UNKNOWN),
        (200, fragment("NewError"), UNKNOWN),
        (500, fragment(), UNKNOWN),
        (200, {"data": None, "errors": [{"message": "Oops."}]}, UNKNOWN),
        (200, {"errors": [{"message": "No such field."}]}, NOT_SENT),
        (400, {"errors": [{"message": "No such field."}]}, NOT_SENT),
        (502, {"errors": [{"message": "Bad gateway."}]}, UNKNOWN),
        (403, b"", NOT_SENT),
    ],
    "adyen": [
        (422, adyen("137"), REFUSED),
        (400, adyen("702"), REFUSED),
        (403, adyen("901"), NOT_SENT),
        (409, adyen("704"), UNKNOWN),
        (422, adyen("704"), UNKNOWN),
        (422, adyen("704"), UNKNOWN, TRANSIENT),
        (503, adyen("703"), NOT_SENT),
        (500, adyen("905"), NOT_SENT, TRANSIENT),
        (500, adyen("905"), UNKNOWN),
        (201, made_reply("adyen")[1] | {"merchantAccount": "Another"}, UNKNOWN),
    ],
    "paypal": [
        (422, paypal("REFUND_AMOUNT_EXCEEDED"), REFUSED),
        (404, paypal("INVALID_RESOURCE_ID"), REFUSED),
        (403, paypal("PERMISSION_DENIED"), NOT_SENT),
        (422, paypal("PAYEE_ACCOUNT_RESTRICTED"), NOT_SENT),
        (422, paypal("PAYER_ACCOUNT_LOCKED_OR_CLOSED"), REFUSED),
        (422, paypal("DUPLICATE_INVOICE_ID"), UNKNOWN),
        (422, paypal("CAPTURE_FULLY_REFUNDED", "DUPLICATE_INVOICE_ID"), UNKNOWN),
        (409, paypal("PREVIOUS_REQUEST_IN_PROGRESS"), UNKNOWN),
        (500, paypal(), UNKNOWN),
        (201, {"status": "COMPLETED"}, UNKNOWN),
        (201, paypal_refund(amount={"value": "25.001", "currency_code": "USD"}), UNKNOWN),
    ],
}
EVERYWHERE = [
    (401, b"", NOT_SENT),
    (429, b"", NOT_SENT),
    (200, b"<html>", UNKNOWN),
    (200, b"[" * 100_000, UNKNOWN),
    (200, b"\xff", UNKNOWN),
    (400, {}, UNKNOWN),
    (404, b"A proxy's page", UNKNOWN),
    (503, b"", UNKNOWN),
]


@pytest.mark.parametrize("name", ADAPTERS)
def test_each_answer_proves_what_the_provider_documents(scripted, server, name):
    adapter = scripted(name)
    for status, body, outcome, *headers in TABLES[name] + EVERYWHERE:
        server.reply(status, body, *headers)
        reply = send(adapter)
        assert (reply.outcome, reply.refund, reply.http_status) == (outcome, None, status), body


@pytest.mark.parametrize("name", ADAPTERS)
def test_a_made_refund_is_read_exactly(scripted, server, name):
    adapter = scripted(name)
    status, body = made_reply(name)
    server.reply(status, body | {"email": "a@shop.example"}, {adapter.request_id_header: "req_1"})
    reply = send(adapter)
    refund = reply.refund
    assert (refund.payment_id, refund.marker, refund.money) == (PAYMENTS[name], KEY, MONEY)
    assert refund.status is (Status.PENDING if name == "adyen" else Status.SUCCEEDED)
    assert reply.request_id == "req_1"
    assert "shop.example" not in repr(reply)


def spoiled(body):
    """Copies of a JSON value, each with one part swapped for something odd."""
    for name in body if isinstance(body, dict) else range(len(body)):
        odd = [None, True, 1.5, -1, 10**18, "", "\x00", [], {}]
        nested = spoiled(body[name]) if isinstance(body[name], dict | list) else []
        for value in [*odd, *nested]:
            changed = copy.copy(body)
            changed[name] = value
            yield changed


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_odd_value_anywhere_gives_the_right_amount_or_unknown(scripted, server, name):
    adapter = scripted(name)
    status, body = made_reply(name)
    for changed in spoiled(body):
        server.reply(status, changed)
        reply = send(adapter)
        assert reply.outcome is UNKNOWN or reply.refund.money == MONEY, changed
        assert "\\x00" not in repr(reply)


@pytest.mark.parametrize(
    ("word", "status", "reopened"),
    [
        ("canceled", Status.FAILED, False),
        ("requires_action", Status.PENDING, True),
        ("a_new_word", Status.PENDING, False),
        (None, Status.PENDING, False),
    ],
)
def test_stripes_statuses(scripted, server, word, status, reopened):
    server.reply(200, stripe_refund(status=word, currency="isk", amount=500))
    refund = send(scripted("stripe")).refund
    assert (refund.status, refund.reopened, refund.money) == (status, reopened, Money(5, "ISK"))


@pytest.mark.parametrize(
    ("name", "status", "body", "fault"),
    [
        ("stripe", 400, stripe("balance_insufficient"), AccountFault.BALANCE),
        ("stripe", 200, stripe_refund(pending_reason="insufficient_funds"), AccountFault.BALANCE),
        ("paypal", 422, paypal("REFUND_FAILED_INSUFFICIENT_FUNDS"), AccountFault.BALANCE),
        ("paypal", 403, paypal("PERMISSION_DENIED"), AccountFault.CREDENTIALS),
        *((name, 401, b"", AccountFault.CREDENTIALS) for name in ADAPTERS),
    ],
)
def test_a_fault_of_the_whole_account_is_named(scripted, server, name, status, body, fault):
    server.reply(status, body, {"Retry-After": "3"})
    assert send(scripted(name)).fault is fault


def test_stripes_partly_masked_key_is_not_kept(scripted, server):
    server.reply(401, {"error": {"type": "x", "message": "Invalid key: sk_test_******6789"}})
    assert "6789" not in repr(send(scripted("stripe")))
