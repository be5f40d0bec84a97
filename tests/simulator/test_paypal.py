import json

import pytest

from tests.support.schemas import check_component, check_reply, check_request

MONTH = {"start_date": "2027-03-01T00:00:00Z", "end_date": "2027-04-01T00:00:00Z"}


@pytest.fixture
def name():
    return "paypal"


def test_a_replay_shows_the_refund_as_it_is_now(provider, caller, payment):
    provider.start_refunds_as("pending")
    first = caller.send(payment).json()
    provider.fail(first["id"])

    assert (first["status"], caller.send(payment).json()["status"]) == ("PENDING", "FAILED")
    assert set(caller.send(payment, prefer="minimal").json()) == {"id", "status", "links"}


@pytest.mark.parametrize(
    ("currency", "value", "issue", "minor"),
    [
        ("HUF", "5", None, [500]),
        ("HUF", "5.00", "DECIMALS_NOT_SUPPORTED", []),
        ("JPY", "5", None, [5]),
        ("USD", "5.1", None, [510]),
        ("USD", "5.001", "DECIMAL_PRECISION", []),
        ("USD", "0.00", "CANNOT_BE_ZERO_OR_NEGATIVE", []),
        ("USD", "100.01", "REFUND_AMOUNT_EXCEEDED", []),
    ],
)
def test_amounts_are_major_units(provider, caller, currency, value, issue, minor):
    reply = caller.send(provider.add_payment(10_000, currency), amount=value, currency=currency)

    assert caller.code(reply) == issue
    assert [refund.amount_minor for refund in provider.all_refunds()] == minor


def test_transaction_search_pages_through_31_days_at_most(provider, caller, payment):
    def search(**params):
        return caller.http.get("/v1/reporting/transactions", params=MONTH | params)

    ids = [provider.add_outside_refund(payment, 1).id for _ in range(3)]
    pages = [search(page_size=2, page=page).json() for page in (1, 2)]

    rows = [row["transaction_info"] for page in pages for row in page["transaction_details"]]
    assert [row["transaction_id"] for row in rows] == ids
    assert pages[0]["total_pages"] == 2
    assert search(end_date="2027-04-01T00:00:01Z").status_code == 400


def test_disputes_are_listed_by_page_and_name_their_capture(provider, caller):
    payments = provider.add_payments(2, 100)
    for payment in payments:
        provider.dispute(payment)
    first = caller.http.get("/v1/customer/disputes?page_size=1").json()
    second = caller.http.get(first["links"][0]["href"]).json()

    detail = caller.http.get(f"/v1/customer/disputes/{second['items'][0]['dispute_id']}").json()
    assert detail["disputed_transactions"] == [{"seller_transaction_id": payments[0]}]
    assert second["links"] == []


@pytest.mark.parametrize(("change", "status"), [({}, "SUCCESS"), ({"id": "WH-2"}, "FAILURE")])
def test_paypal_verifies_its_own_webhooks(provider, caller, payment, change, status):
    caller.send(payment)
    (hook,) = provider.webhooks()
    question = {
        name.removeprefix("PAYPAL-").lower().replace("-", "_"): value
        for name, value in hook.headers.items()
    } | {"webhook_id": caller.config["webhook_id"], "webhook_event": json.loads(hook.body) | change}

    reply = caller.http.post("/v1/notifications/verify-webhook-signature", json=question)
    assert reply.json() == {"verification_status": status}


def test_replies_and_webhooks_fit_the_published_schemas(provider, caller, payment):
    provider.start_refunds_as("pending")
    made = caller.send(payment)
    replies = [
        made,
        caller.http.get(f"/v2/payments/captures/{payment}"),
        caller.http.get(f"/v2/payments/refunds/{made.json()['id']}"),
        caller.http.get(f"/v2/checkout/orders/{provider.other_id(payment)}"),
    ]
    assert all(reply.is_success for reply in replies)
    for status in (400, 401, 403, 404, 409, 422):
        provider.inject("refuse", status=status)
        replies.append(caller.send(payment))

    for reply in replies:
        method, path = reply.request.method, reply.request.url.path
        spec = "paypal-orders" if "orders" in path else "paypal-payments"
        check_request(spec, method, path, body=reply.request.content)
        check_reply(spec, method, path, reply.status_code, reply.json())
    check_component("paypal-payments", "webhooks.event", json.loads(provider.webhooks()[0].body))
