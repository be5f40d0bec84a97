import base64
from datetime import timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from refunds import configuration
from refunds.domain.errors import InvalidInput
from refunds.models import AuditEntry, Delivery
from refunds.outbound import deliveries
from tests.api.support import SECRET, refusal, run_deliveries, subscribe

NEW_SECRET = "whsec_" + base64.b64encode(b"another secret, also of 32 bytes").decode()


@pytest.fixture
def shop(desk, receiver):
    subscribe(desk, {"name": "shop", "url": receiver.url})
    return receiver


def test_a_subscriber_gets_the_feed_signed_and_once(api, desk, shop):
    desk.sent(customer="Zoë Müller")
    assert deliveries.has_work("shop")
    run_deliveries(desk)
    run_deliveries(desk, days=1)

    verified = [Webhook(SECRET).verify(body, headers) for headers, body in shop.received]
    assert verified == api.results("events/")
    assert [headers["webhook-id"] for headers, _ in shop.received] == api.ids("events/")
    assert len(verified) == 4
    assert not deliveries.has_work("shop")
    with pytest.raises(WebhookVerificationError):
        Webhook(NEW_SECRET).verify(*shop.received[0][::-1])


def test_while_a_secret_is_rotated_either_one_verifies(desk, receiver):
    subscribe(desk, {"url": receiver.url, "secret": [NEW_SECRET, SECRET]})
    desk.request()
    run_deliveries(desk)
    ((headers, body),) = receiver.received
    assert Webhook(SECRET).verify(body, headers) == Webhook(NEW_SECRET).verify(body, headers)


def test_a_new_subscriber_starts_when_configured_and_misses_nothing_after(api, desk, receiver):
    desk.request()
    api.get("events/")
    desk.request()  # Unlike the first, it has no place in the feed yet.
    subscribe(desk, {"url": receiver.url})
    first = desk.request()
    desk.clock.advance(days=1)
    subscribe(desk, {"url": receiver.url})  # A restart, before any worker ran.
    second = desk.request()
    run_deliveries(desk)
    assert {event["data"]["id"] for event in receiver.events()} == {str(first.pk), str(second.pk)}


def test_a_named_subscriber_keeps_its_backlog_at_a_new_url(desk, shop, new_receiver):
    shop.status = 404
    desk.request()
    run_deliveries(desk)
    moved = new_receiver()
    subscribe(desk, {"name": "shop", "url": moved.url})
    run_deliveries(desk, minutes=1)
    assert moved.events() == shop.events() != []


def test_tries_spread_over_days_then_wait_for_a_person(api, desk, shop):
    shop.status = 500
    refund, began = desk.request(), desk.clock.now()
    run_deliveries(desk)
    run_deliveries(desk, seconds=4)
    assert len(shop.received) == 1
    while next_try_at := Delivery.objects.get().next_try_at:
        run_deliveries(desk, seconds=(next_try_at - desk.clock.now()).total_seconds() + 1)
    assert timedelta(days=6) < desk.clock.now() - began < timedelta(days=7)
    (failed,) = api.results("deliveries/", status="failed", subscriber="shop", refund=refund.pk)
    assert [each["result"] for each in failed["tries"]] == ["HTTP 500"] * 16
    assert [(s["waiting"], s["failed"]) for s in api.results("subscribers/")] == [(0, 1)]

    shop.status = 200
    assert api.post("operator", "subscribers/shop/redeliver/").json() == {"count": 1}
    run_deliveries(desk)
    assert api.get(f"deliveries/{failed['id']}/").json()["status"] == "delivered"
    assert len({body for _, body in shop.received}) == 1


def test_a_delivered_webhook_can_be_sent_again_and_that_is_audited(api, desk, shop):
    desk.request()
    run_deliveries(desk)
    again = f"deliveries/{Delivery.objects.get().pk}/redeliver/"
    assert api.post("operator", again).json()["status"] == "waiting"
    run_deliveries(desk)
    assert shop.types() == ["refund.awaiting_approval"] * 2
    assert AuditEntry.objects.get(subject="subscriber:shop").actor == "operator"
    subscribe(desk)
    assert refusal(api.post("operator", again))[:2] == (409, "not_configured")


@pytest.mark.parametrize(
    ("status", "result"), [(307, "HTTP 307"), ("drip", "No complete answer in 1 s.")]
)
def test_a_redirect_or_an_endless_answer_is_a_failed_try(api, desk, receiver, status, result):
    subscribe(desk, {"url": receiver.url, "timeout_seconds": 1})
    receiver.status = status
    desk.request()
    run_deliveries(desk)
    (delivery,) = api.results("deliveries/")
    assert (delivery["status"], delivery["tries"][0]["result"]) == ("waiting", result)
    assert len(receiver.received) == 1


def test_a_crash_before_the_record_repeats_the_webhook(desk, shop, monkeypatch):
    desk.request()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(deliveries, "record_tries", lambda tries: 1 / 0)
        run_deliveries(desk)
    run_deliveries(desk)
    assert shop.types() == ["refund.awaiting_approval"] * 2


def test_neither_secret_nor_path_is_shown_or_logged(api, desk, receiver, caplog):
    subscribe(desk, {"url": receiver.url})
    receiver.status = 401
    desk.request()
    run_deliveries(desk)
    api.client.force_login(desk.cast.auditor)
    pages = [api.get(path).content for path in ("deliveries/", "subscribers/", "/deliveries/")]
    logs = [vars(record) for record in caplog.records]
    everything = str([pages, logs, list(AuditEntry.objects.values())])
    assert b"HTTP 401" in pages[-1]
    assert "private-path" not in everything
    assert SECRET.removeprefix("whsec_") not in everything


def test_the_dashboard_pages_through_the_log_and_sends_again(client, desk, shop, monkeypatch):
    monkeypatch.setattr("refunds.admin.deliveries.DeliveryAdmin.list_per_page", 3)
    shop.status = 503
    desk.sent()
    run_deliveries(desk)
    client.force_login(desk.cast.operator)
    first = client.get("/deliveries/", {"status": "waiting"})
    second = client.get("/deliveries/", {"before": first.context["cl"].next_before})
    assert [page.text.count("HTTP 503") for page in (first, second)] == [3, 1]
    assert client.get("/deliveries/", {"before": "x"}).status_code == 400

    shop.status = 204
    client.post(f"/deliveries/{Delivery.objects.first().pk}/redeliver/")
    run_deliveries(desk)
    assert Delivery.objects.filter(status="delivered").count() == 1
    client.post("/subscribers/shop/redeliver/")
    run_deliveries(desk)
    assert Delivery.objects.filter(status="delivered").count() == 4


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ([{"secret": "not base64!"}], "subscribers[1].secret"),
        ([{"secret": "whsec_"}], "subscribers[1].secret"),
        ([{"secret": []}], "subscribers[1].secret"),
        ([{"url": "http://shop.example/"}], "subscribers[1].url"),
        ([{}, {}], "subscribers"),
    ],
)
def test_a_bad_subscriber_stops_the_start_with_its_key(changes, key):
    good = {"url": "https://shop.example/hooks", "secret": SECRET}
    with pytest.raises(InvalidInput) as refused:
        configuration.parse({"subscribers": [good | change for change in changes]})
    assert refused.value.field == key
    assert "not base64!" not in refused.value.message
