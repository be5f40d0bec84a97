import base64
import json
import zlib
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from refunds.providers.events import Verdict
from tests.providers.certificates import self_signed
from tests.support.providers import ADAPTERS

GENUINE, REJECTED = Verdict.GENUINE, Verdict.REJECTED
STRIPE_BODY = b'{"id":"evt_1","object":"event","type":"refund.created"}'
STRIPE_V1 = "1b57f5841241caede3818c96cae0e58f34d23668d6f6653269c6adee09c27321"
FRAGMENT_SECRET = "whsec_" + base64.b64encode(b"refund-desk-example-key!").decode()
# Adyen's published example key.
ADYEN_KEY = "44782DEF547AAA06C910C43932B1EB0C71FC68D9D0C057550C48EC2ACF6BA056"
ADYEN_VECTORS = {
    "7914073381342284::TestMerchant:TestPayment-1407325143704:1130:EUR:AUTHORISATION:true": (
        "coqCmt/IZ4E3CzPvMY8zTjQVL5hYJUiBRg8UU+iCWo0="
    ),
    "RFND000000000001:PAYM000000000001:TestMerchant:rd-0001:2500:EUR:REFUND:true": (
        "51jeAkOS8Rn9sN/rrLyiDoUqFSUlErvpVn3B2NW3ScE="
    ),
}


def verdict(adapter, body, headers=None, at=None):
    now = datetime.fromtimestamp(at, UTC) if at else datetime.now(UTC)
    return adapter.verify_webhook(body, headers or {}, now=now).verdict


def adyen_item(signed, signature):
    psp, original, merchant, reference, value, currency, code, success = signed.split(":")
    item = {
        "pspReference": psp,
        "originalReference": original,
        "merchantAccountCode": merchant,
        "merchantReference": reference,
        "amount": {"value": int(value), "currency": currency},
        "eventCode": code,
        "success": success,
        "additionalData": {"hmacSignature": signature},
    }
    return {name: value for name, value in item.items() if value}


def adyen_body(*items, live="false"):
    wrapped = [{"NotificationRequestItem": item} for item in items]
    return json.dumps({"live": live, "notificationItems": wrapped}).encode()


@pytest.mark.parametrize("name", ADAPTERS)
def test_an_account_without_a_secret_accepts_nothing(scripted, name):
    check = scripted(name).verify_webhook(b"{}", {}, now=datetime.now(UTC))
    assert check.verdict is REJECTED
    assert "has no webhook_" in check.detail


def test_stripes_vector_with_rotation_on_both_sides(scripted):
    adapter = scripted("stripe", webhook_secret=["whsec_new", "whsec_example"])
    good = f"t=1700000000,v1={'0' * 64},v1={STRIPE_V1}"
    now = datetime.fromtimestamp(1700000300, UTC)
    check = adapter.verify_webhook(STRIPE_BODY, {"STRIPE-signature": good}, now=now)
    assert (check.verdict, check.event_id) == (GENUINE, "evt_1")
    for body, header, at in [
        (STRIPE_BODY + b" ", good, 1700000000),
        (STRIPE_BODY, good, 1700000301),
        (STRIPE_BODY, good, 1699999699),
        (STRIPE_BODY, f"t=1700000001,v1={STRIPE_V1}", 1700000000),
        (STRIPE_BODY, f"t=1700000000,v0={STRIPE_V1}", 1700000000),
        (STRIPE_BODY, "t=1700000000,v1=é", 1700000000),
        (STRIPE_BODY, f"t={'9' * 5000}", 1700000000),
        (STRIPE_BODY, "", 1700000000),
    ]:
        assert verdict(adapter, body, {"Stripe-Signature": header}, at) is REJECTED, header


def test_stripes_own_library_agrees(scripted):
    from stripe import SignatureVerificationError, WebhookSignature

    adapter = scripted("stripe", webhook_secret="whsec_one")
    payload, now = '{"id": "evt_1",\r\n "name": "Zoë"}', int(datetime.now(UTC).timestamp())
    ours, theirs = [], []
    for secret, age in [("whsec_one", 0), ("whsec_two", 0), ("whsec_one", 400)]:
        signature = WebhookSignature._compute_signature(f"{now - age}.{payload}", secret)
        header = f"t={now - age},v1={signature}"
        ours.append(verdict(adapter, payload.encode(), {"Stripe-Signature": header}) is GENUINE)
        try:
            theirs.append(WebhookSignature.verify_header(payload, header, "whsec_one", 300))
        except SignatureVerificationError:
            theirs.append(False)
    assert ours == theirs == [True, False, False]


def test_fragments_vector_with_rotation(scripted):
    adapter = scripted("fragment", webhook_secret=["whsec_bmV3", FRAGMENT_SECRET])
    body = b'{"type":"example"}'
    headers = {
        "Webhook-Id": "msg_1",
        "Webhook-Timestamp": "1800000000",
        "Webhook-Signature": "v1,b2xk v1,dV+iluLSatKeVzNS/5ZPMq9y+mrFMVE7UfvB3YgsHjU=",
    }
    assert verdict(adapter, body, headers, 1800000000) is GENUINE
    assert verdict(adapter, body, headers, 1800000301) is REJECTED
    assert verdict(adapter, body + b" ", headers, 1800000000) is REJECTED
    assert verdict(adapter, body, headers | {"Webhook-Id": "msg_2"}, 1800000000) is REJECTED


def test_the_standard_webhooks_library_agrees(scripted):
    now, body = datetime.now(UTC), '{"name": "Zoë"}'
    headers = {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(FRAGMENT_SECRET).sign("msg_1", now, body),
    }
    adapter = scripted("fragment", webhook_secret=FRAGMENT_SECRET)
    assert adapter.verify_webhook(body.encode(), headers, now=now).event_id == "msg_1"


@pytest.mark.parametrize(("signed", "signature"), ADYEN_VECTORS.items())
def test_adyens_vectors_with_rotation_and_every_item_checked(scripted, signed, signature):
    adapter = scripted("adyen", webhook_secret=["00ff", ADYEN_KEY])
    item = adyen_item(signed, signature)
    assert verdict(adapter, adyen_body(item)) is GENUINE
    for name in item:
        changed = item | {name: "x" if isinstance(item[name], str) else {}}
        assert verdict(adapter, adyen_body(item, changed)) is REJECTED, name
    for body in (adyen_body(), b"", b"[]", b'{"notificationItems": [1]}'):
        assert verdict(adapter, body) is REJECTED


@pytest.mark.parametrize("reference", ["plain", "a:b\\c", "Zoë", ""])
def test_adyens_own_library_agrees(scripted, reference):
    from Adyen.util import generate_notification_sig

    item = adyen_item("R1:P1:TestMerchant:x:0:EUR:REFUND:false", "")
    item["merchantReference"] = reference
    item["additionalData"] = {"hmacSignature": generate_notification_sig(item, ADYEN_KEY).decode()}
    assert verdict(scripted("adyen", webhook_secret=ADYEN_KEY), adyen_body(item)) is GENUINE


def test_an_adyen_event_with_a_new_date_reason_or_trace_number_is_no_repeat(scripted):
    adapter, now = scripted("adyen", webhook_secret=ADYEN_KEY), datetime.now(UTC)
    first, second = (adyen_item(*vector) for vector in ADYEN_VECTORS.items())
    traced = {"additionalData": first["additionalData"] | {"arn": "74"}}
    changed = [first | change for change in ({"eventDate": "later"}, {"reason": "Other"}, traced)]
    bodies = [adyen_body(item) for item in (first, first, second, *changed)]
    ids = [adapter.verify_webhook(body, {}, now=now).event_id for body in bodies]
    assert len(set(ids)) == 5


def test_adyens_basic_auth_is_checked_where_it_is_set(scripted):
    adapter = scripted("adyen", webhook_secret=ADYEN_KEY, webhook_user="a", webhook_password="b")
    body = adyen_body(adyen_item(*next(iter(ADYEN_VECTORS.items()))))
    assert verdict(adapter, body, {"Authorization": "Basic YTpi"}) is GENUINE
    assert verdict(adapter, body, {"Authorization": "Basic YTpj"}) is REJECTED
    assert verdict(adapter, body) is REJECTED


PAYPAL_BODY = b'{"id":"WH-1"}'


@pytest.fixture
def paypal_headers(server):
    assert zlib.crc32(PAYPAL_BODY) == 838965618
    signed = b"t1|2027-01-01T00:00:00Z|HOOK1|838965618"
    signature = self_signed()[0].sign(signed, padding.PKCS1v15(), hashes.SHA256())
    return {
        "PAYPAL-TRANSMISSION-ID": "t1",
        "PAYPAL-TRANSMISSION-TIME": "2027-01-01T00:00:00Z",
        "PAYPAL-TRANSMISSION-SIG": base64.b64encode(signature).decode(),
        "PAYPAL-CERT-URL": f"{server.url}/v1/notifications/certs/CERT-1",
        "PAYPAL-AUTH-ALGO": "SHA256withRSA",
    }


def test_paypals_signature_with_one_fetch_of_the_certificate(scripted, server, paypal_headers):
    adapter = scripted("paypal", webhook_id="HOOK1")
    server.reply(200, self_signed()[1])
    check = adapter.verify_webhook(PAYPAL_BODY, paypal_headers, now=datetime.now(UTC))
    assert (check.verdict, check.event_id) == (GENUINE, "WH-1")
    assert verdict(adapter, PAYPAL_BODY + b" ", paypal_headers) is REJECTED
    for name in paypal_headers:
        assert verdict(adapter, PAYPAL_BODY, paypal_headers | {name: "é"}) is REJECTED, name
    expired = (datetime.now(UTC) + timedelta(days=2)).timestamp()
    assert verdict(adapter, PAYPAL_BODY, paypal_headers, expired) is REJECTED
    assert [request.headers["Authorization"] for request in server.received] == [None]


def test_another_subscriptions_paypal_webhook_is_rejected(scripted, server, paypal_headers):
    server.reply(200, self_signed()[1])
    assert verdict(scripted("paypal", webhook_id="HOOK2"), PAYPAL_BODY, paypal_headers) is REJECTED


def test_a_certificate_from_another_place_is_never_fetched(scripted, server, paypal_headers):
    adapter, good = scripted("paypal", webhook_id="HOOK1"), paypal_headers["PAYPAL-CERT-URL"]
    for url in (good.replace("127.0.0.1", "localhost"), f"{good}/../x", f"{good}?a", server.url):
        assert verdict(adapter, PAYPAL_BODY, paypal_headers | {"PAYPAL-CERT-URL": url}) is REJECTED
    assert server.received == []


def test_a_certificate_that_is_down_leaves_it_undecided(scripted, server, paypal_headers):
    server.reply(503)
    adapter = scripted("paypal", webhook_id="HOOK1")
    assert verdict(adapter, PAYPAL_BODY, paypal_headers) is Verdict.UNDECIDED
