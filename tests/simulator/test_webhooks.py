import base64
import json
import queue
import zlib
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from refunds.simulator import webhook_sender
from refunds.simulator.wire import Listener, Response


@pytest.fixture
def hook(provider, payment, clock):
    clock.at = datetime.now(UTC)  # The libraries read the real time.
    provider.add_outside_refund(payment, 2500, marker="k1")
    return provider.take_webhooks()[0]


@pytest.mark.parametrize("name", ["stripe"])
def test_stripes_library_accepts_the_signature(provider, hook):
    import stripe

    secret = provider.account_config()["webhook_secret"]
    event = stripe.Webhook.construct_event(hook.body, hook.headers["Stripe-Signature"], secret)
    assert event.data.object.id == hook.refund_id


@pytest.mark.parametrize("name", ["adyen"])
def test_adyens_library_accepts_the_signature(provider, hook):
    from Adyen.util import is_valid_hmac_notification

    item = json.loads(hook.body)["notificationItems"][0]["NotificationRequestItem"]
    assert is_valid_hmac_notification(item, provider.account_config()["webhook_secret"])


@pytest.mark.parametrize("name", ["fragment"])
def test_the_standard_webhooks_library_accepts_the_signature(provider, hook):
    from standardwebhooks import Webhook

    event = Webhook(provider.account_config()["webhook_secret"]).verify(hook.body, hook.headers)
    assert event["data"]["event"]["refund"]["ik"] == "k1"


@pytest.mark.parametrize("name", ["paypal"])
def test_paypals_certificate_verifies_the_signature(caller, hook):
    pem = caller.http.get(hook.headers["PAYPAL-CERT-URL"]).content
    sent = [hook.headers[f"PAYPAL-TRANSMISSION-{part}"] for part in ("ID", "TIME")]
    message = "|".join([*sent, caller.config["webhook_id"], str(zlib.crc32(hook.body))])
    signature = base64.b64decode(hook.headers["PAYPAL-TRANSMISSION-SIG"])

    key = x509.load_pem_x509_certificate(pem).public_key()
    key.verify(signature, message.encode(), padding.PKCS1v15(), hashes.SHA256())  # Or it raises.
    assert json.loads(hook.body)["resource"]["custom_id"] == "k1"


def test_the_outbox_keeps_old_news_until_it_is_taken(provider, payment):
    refund = provider.add_outside_refund(payment, 2500)
    before = provider.webhooks()
    provider.fail(refund.id)

    old, new = provider.take_webhooks()
    assert [old] == before
    assert old.type != new.type
    assert provider.webhooks() == []


@pytest.mark.parametrize("other", ["payment", "merchant", "mode"])
def test_a_forgery_names_the_key_and_leaves_the_books_alone(provider, payment, name, other):
    if (name, other) == ("fragment", "mode"):
        pytest.skip("Fragment's events name no mode.")
    signs = {
        "merchant": {"stripe": b"acct_someone", "fragment": b"someone-else", "adyen": b"Someone"},
        "mode": {"stripe": b'"livemode":true', "adyen": b'live":"t'},
    }
    plain, forged = (
        provider.forge_webhook(payment, 2500, marker="the-key", other=each).body
        for each in (None, other)
    )

    assert b"the-key" in forged
    if other == "payment":
        assert (payment.encode() in plain, payment.encode() in forged) == (True, False)
    else:
        sign = signs[other].get(name, b"ELSEWHERE" if other == "merchant" else b"live.")
        assert (sign in plain, sign in forged) == (False, True)
    assert (provider.all_refunds(), provider.webhooks()) == ([], [])


@pytest.mark.parametrize("name", ["stripe"])
def test_a_refused_delivery_comes_again(provider, payment, monkeypatch):
    monkeypatch.setattr(webhook_sender, "RETRY_SECONDS", 0.01)
    arrived, statuses = queue.Queue(), iter([500, 200])
    receiver = Listener(lambda request: arrived.put(request) or Response(next(statuses)))
    receiver.listen()
    try:
        provider.add_outside_refund(payment, 2500)
        provider.deliver_webhooks_to(f"{receiver.url}/webhooks/a/")
        first, second = arrived.get(timeout=10), arrived.get(timeout=10)
    finally:
        provider.deliver_webhooks_to(None)
        receiver.close()

    assert (second.path, second.body) == ("/webhooks/a/", first.body)


@pytest.mark.parametrize("name", ["stripe"])
def test_webhooks_go_to_loopback_only(provider):
    with pytest.raises(ValueError, match="loopback"):
        provider.deliver_webhooks_to("http://shop.invalid/")  # The outbox is empty.
