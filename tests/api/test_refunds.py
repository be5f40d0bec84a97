from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import httpx
from pytest_django.live_server_helper import LiveServer

from refunds.models import Refund
from tests.api.support import refusal


def test_a_refund_answers_with_what_was_asked(api, order):
    order |= {
        "on_behalf_of": "operator",
        "customer": "Zoë <b>Müller</b>",
        "order": "1042",
        "metadata": {"lines": [1, {"sku": None}], "weight": 0.5},
    }
    reply = api.post("shop", "refunds/", **order)
    refund = reply.json()
    assert reply.status_code == 201
    assert refund.items() >= order.items()
    assert (refund["state"], refund["generation"]) == ("awaiting_approval", 1)
    assert (refund["requested_by"], refund["approvals"]) == ("shop", [])
    assert {refund[k] for k in ("hold", "failure", "provider_refund_id", "replay_until")} == {None}
    assert api.get(f"refunds/{refund['id']}/").json() == refund


def test_optional_fields_may_be_null(api, order):
    nulls = dict.fromkeys(["on_behalf_of", "customer", "order", "metadata", "provider_options"])
    assert api.post("shop", "refunds/", **order, **nulls).status_code == 201


def test_the_same_request_again_is_the_same_refund(api, order):
    first = api.post("shop", "refunds/", **order).json()
    respelt = {"reference": " ORDER-1042-return-1 ", "amount": "100", "currency": "usd"}
    again = api.post("requester", "refunds/", **order | respelt)
    assert (again.status_code, again.json()["id"]) == (200, first["id"])


def test_a_reference_is_never_reused_for_something_else(api, desk, order):
    api.post("shop", "refunds/", **order)
    for change in ({"amount": "99.00"}, {"currency": "EUR"}, {"payment": desk.payment()}):
        reply = api.post("shop", "refunds/", **order | change)
        assert refusal(reply) == (409, "reference_taken", "reference")
    assert Refund.objects.count() == 1


def test_f18_one_reference_posted_many_times_at_once_is_one_intent(
    transactional_db, api, desk, order
):
    callers, headers, server = 12, api.headers("shop"), LiveServer("127.0.0.1")
    together = Barrier(callers)
    try:
        with (
            httpx.Client(headers=headers, timeout=60) as client,
            ThreadPoolExecutor(callers) as pool,
        ):

            def post(_):
                together.wait()
                return client.post(f"{server.url}/api/v1/refunds/", json=order)

            replies = list(pool.map(post, range(callers)))
    finally:
        server.stop()

    assert Counter(reply.status_code for reply in replies) == {201: 1, 200: callers - 1}
    refund = Refund.objects.get()
    assert {reply.json()["id"] for reply in replies} == {str(refund.pk)}
    desk.approve(refund)
    desk.work()
    assert len(desk.at_provider(refund)) == 1


def test_each_filter_narrows_the_list(api, desk):
    desk.add_account("other", desk.simulator.provider("stripe", account="b"))
    payment = desk.payment()
    charge = desk.provider.other_id(payment)
    sent = desk.sent(reference="Ticket-7", customer="Ada Lovelace", payment=charge)
    waiting = desk.request(account="other")
    sent_id, waiting_id = str(sent.pk), str(waiting.pk)

    assert api.ids("refunds/", reference="", state="", q="") == [waiting_id, sent_id]
    assert api.ids("refunds/", account="other") == [waiting_id]
    assert api.ids("refunds/", account="other", state="succeeded") == []
    for query in (
        {"reference": "TICKET-7"},
        {"state": "succeeded"},
        {"payment": payment},
        {"payment": charge},
        {"q": "lovelace"},
        {"q": sent.provider_refund_id},
    ):
        assert api.ids("refunds/", **query) == [sent_id], query


def test_a_search_for_a_common_word_leaves_nothing_out(api, desk, monkeypatch):
    monkeypatch.setattr("refunds.queries.search.READ_IN_ORDER", 1)
    oldest, *_ = desk.sent(), desk.request(), desk.request()
    assert len(api.ids("refunds/", q="return")) == 3
    assert api.ids("refunds/", q="return", state="succeeded") == [str(oldest.pk)]


def test_a_bad_filter_is_refused_not_ignored(api, desk):
    for name, value in [
        ("state", "done"),
        ("state", ["failed", "unknown"]),
        ("account", "nowhere"),
        ("account", "a\x00"),
        ("reference", "a\x00"),
        ("q", "x" * 201),
        ("batch", "7"),
        ("cursor", "7"),
        ("limit", "0"),
        ("limit", "501"),
        ("refrence", "order-1"),
    ]:
        assert refusal(api.get("refunds/", **{name: value}))[::2] == (400, name)


def test_pages_neither_skip_nor_repeat_while_refunds_arrive(api, desk):
    expected = [str(desk.request().pk) for _ in range(4)][::-1]
    first = api.get("refunds/", limit=2, state="awaiting_approval").json()
    desk.request()
    second = api.get(first["next"]).json()
    assert [refund["id"] for refund in first["results"] + second["results"]] == expected
    assert "state=awaiting_approval" in first["next"]
    assert second["next"] is None


def test_the_timeline_tells_of_a_lost_reply_and_its_recovery(api, desk):
    refund = desk.sent(fault="lost_reply")
    api.post("operator", f"refunds/{refund.pk}/lookup/")
    entries = api.results(f"refunds/{refund.pk}/timeline/")
    states = [entry["state"] for entry in entries if entry["state"]]
    assert states == ["awaiting_approval", "approved", "sending", "unknown", "succeeded"]
    assert {"attempt", "observation", "case", "journal"} <= {entry["kind"] for entry in entries}
    assert desk.provider.account_config()["api_key"] not in str(entries)
