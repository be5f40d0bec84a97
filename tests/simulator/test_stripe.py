from datetime import timedelta

import httpx
import pytest
from jsonschema import ValidationError

from tests.support.schemas import check_reply, check_request


@pytest.fixture
def name():
    return "stripe"


def walk(caller, path, **params):
    pages = []
    while True:
        page = caller.http.get(path, params=params).raise_for_status().json()
        pages.append([each["id"] for each in page["data"]])
        if not page["has_more"]:
            return pages
        params["starting_after"] = pages[-1][-1]


def test_a_replay_is_marked_and_shows_the_old_status(provider, caller, payment):
    first = caller.send(payment)
    provider.fail(first.json()["id"])
    replay = caller.send(payment)

    assert "Idempotent-Replayed" not in first.headers
    assert (replay.headers["Idempotent-Replayed"], replay.content) == ("true", first.content)
    assert caller.http.get(f"/v1/refunds/{first.json()['id']}").json()["status"] == "failed"
    assert caller.send(payment, amount=1).json()["error"]["type"] == "idempotency_error"


def test_a_refusal_is_stored_but_a_bad_parameter_is_not(caller, payment):
    assert "more than the charge" in caller.send(payment, "a", 100_01).json()["error"]["message"]
    assert caller.send(payment, "a", 100_01).headers["Idempotent-Replayed"] == "true"
    assert caller.code(caller.send(payment, "b", colour="red")) == "parameter_unknown"
    assert caller.send(payment, "b", 100_00).is_success
    assert caller.code(caller.send(payment, "c")) == "charge_already_refunded"


def test_lists_go_newest_first_by_page_and_by_time(provider, caller, payment, clock):
    days = [3, 0, 4, 1, 2]
    by_age = {
        age: provider.add_outside_refund(payment, 1, created_at=clock() - timedelta(age)).id
        for age in days
    }
    ids = [by_age[age] for age in sorted(days)]
    since = {"created[gte]": int((clock() - timedelta(2)).timestamp())}

    charge = provider.other_id(payment)
    assert walk(caller, "/v1/refunds", charge=charge, limit=2) == [ids[:2], ids[2:4], ids[4:]]
    assert walk(caller, "/v1/refunds", limit=2, **since) == [ids[:2], ids[2:3]]


def test_a_chosen_page_can_fail(provider, caller, payment):
    for _ in range(5):
        provider.add_outside_refund(payment, 1)
    provider.inject("failing_lookup", page=3)

    with pytest.raises(httpx.HTTPStatusError):
        walk(caller, "/v1/refunds", payment_intent=payment, limit=2)
    assert [each.fault for each in provider.requests()] == [None, None, "failing_lookup"]


def test_events_keep_each_status_for_thirty_days(provider, caller, payment, clock):
    refund = caller.send(payment).json()["id"]
    provider.require_action(refund)
    provider.fail(refund)

    def events(**params):
        data = caller.http.get("/v1/events", params=params).json()["data"]
        return [(each["type"], each["data"]["object"]["status"]) for each in data]

    assert events() == [
        ("refund.failed", "failed"),
        ("refund.updated", "requires_action"),
        ("refund.created", "succeeded"),
    ]
    assert events(**{"types[]": ["refund.failed"]}) == [("refund.failed", "failed")]
    clock.advance(days=31)
    assert events() == []


@pytest.mark.parametrize(
    ("currency", "sent", "minor"),
    [
        ("ISK", 500, 5),
        ("ISK", 550, None),
        ("MGA", 5, 500),
        ("JPY", 5, 5),
        ("KWD", 1230, 1230),
        ("KWD", 1234, None),
    ],
)
def test_amounts_are_in_stripes_own_units(provider, caller, currency, sent, minor):
    reply = caller.send(provider.add_payment(100_000, currency), amount=sent)

    assert reply.json().get("amount") == (sent if minor else None)
    assert [r.amount_minor for r in provider.all_refunds()] == ([minor] if minor else [])


def test_a_direct_charge_is_reached_only_through_its_account(provider, caller):
    payment = provider.add_payment(100_00, connected_account="acct_1")

    assert caller.code(caller.send(payment)) == "resource_missing"
    caller.http.headers["Stripe-Account"] = "acct_1"
    refund = caller.send(payment).json()["id"]
    assert walk(caller, "/v1/refunds") == [[refund]]
    del caller.http.headers["Stripe-Account"]
    assert walk(caller, "/v1/refunds") == [[]]


def test_only_a_destination_charge_has_a_transfer_to_reverse(provider, caller, payment):
    routed = provider.add_payment(100_00, destination="acct_1", application_fee_minor=300)
    both = {"reverse_transfer": "true", "refund_application_fee": "true"}

    assert caller.send(payment, "a", **both).status_code == 400
    assert caller.send(routed, "b", **both).json()["transfer_reversal"]
    assert provider.all_refunds()[0].details["refund_application_fee"] is True


def test_replies_fit_the_published_schema(provider, caller):
    payment = provider.add_payment(100_00, destination="acct_1", application_fee_minor=300)
    made = caller.send(payment)
    provider.fail(made.json()["id"])
    provider.add_outside_refund(payment, 1, status="pending")
    provider.dispute(payment)
    paths = [
        *("/v1/refunds?expand[]=data.charge", "/v1/events", "/v1/disputes"),
        f"/v1/refunds/{made.json()['id']}",
        f"/v1/payment_intents/{payment}?expand[]=latest_charge",
        f"/v1/charges/{provider.other_id(payment)}",
    ]
    reads = [caller.http.get(path).raise_for_status() for path in paths]

    for reply in (made, caller.send(payment, "k2"), caller.http.get("/v1/charges/none"), *reads):
        method, url = reply.request.method, reply.request.url
        check_request("stripe", method, url.path, query=url.query, body=reply.request.content)
        check_reply("stripe", method, url.path, reply.status_code, reply.json())


def test_the_schema_checks_can_fail(caller, payment):
    refund = caller.send(payment).json()

    with pytest.raises(ValidationError, match="integer"):
        check_reply("stripe", "POST", "/v1/refunds", 200, refund | {"amount": "25"})
    with pytest.raises(ValidationError, match="colour"):
        check_request("stripe", "POST", "/v1/refunds", body=b"colour=red")
