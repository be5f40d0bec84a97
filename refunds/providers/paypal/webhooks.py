"""PayPal's webhooks. The signature covers only a CRC-32 of the body, so none is refund evidence."""

import base64
import re
import threading
import time
import zlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from pydantic import SecretStr

from refunds.providers import signatures
from refunds.providers.events import ProviderEvent, Verdict, WebhookCheck, unreadable_event
from refunds.providers.http import CallFailed, Http
from refunds.providers.paypal.objects import Dispute, Identified, RefundStub, RefundV1
from refunds.providers.wire import Unreadable, Wire, Word

MAX_CERTIFICATES = 16
SECONDS_BETWEEN_FETCHES = 1.0
_REFUND_EVENTS = (
    "PAYMENT.CAPTURE.REFUNDED",
    "PAYMENT.SALE.REFUNDED",
    "PAYMENT.REFUND.PENDING",
    "PAYMENT.REFUND.FAILED",
)


class Verifier:
    def __init__(self, http: Http, *, base_url: str, webhook_id: SecretStr | None) -> None:
        self._http = http
        self._webhook_id = webhook_id.get_secret_value() if webhook_id else ""
        # The sender names the certificate, so only the account's own API hosts will do.
        hosts = {base_url, base_url.replace("https://api-m.", "https://api.", 1)}
        self._certificate_url = re.compile(
            f"({'|'.join(map(re.escape, hosts))})/v1/notifications/certs/[A-Za-z0-9_-]{{1,200}}"
        )
        self._certificates: dict[str, x509.Certificate] = {}
        self._fetching = threading.Lock()
        self._next_fetch = 0.0

    def verify(self, body: bytes, headers: Mapping[str, str], *, now: datetime) -> WebhookCheck:
        if not self._webhook_id:
            return signatures.rejected("This account has no webhook_id.")
        url = headers.get("paypal-cert-url", "")
        if headers.get("paypal-auth-algo") != "SHA256withRSA":
            return signatures.rejected("The signature is missing, or not SHA256withRSA.")
        if not self._certificate_url.fullmatch(url):
            return signatures.rejected("The certificate is not on this account's PayPal host.")
        try:
            certificate = self._certificates.get(url) or self._fetch(url)
        except CallFailed as failure:
            return WebhookCheck(verdict=Verdict.UNDECIDED, detail=failure.detail)
        if certificate is None:
            return signatures.rejected("PayPal has no such certificate.")
        if not certificate.not_valid_before_utc <= now <= certificate.not_valid_after_utc:
            return signatures.rejected("The certificate is not valid at this time.")
        if not self._is_signed_by(certificate, body, headers):
            return signatures.BAD_SIGNATURE
        event = Identified.read_if_valid(body)
        return signatures.genuine(event.id if event else None, body)

    def _is_signed_by(
        self, certificate: x509.Certificate, body: bytes, headers: Mapping[str, str]
    ) -> bool:
        key = certificate.public_key()
        if not isinstance(key, rsa.RSAPublicKey):
            return False
        sent = (headers.get(f"paypal-transmission-{part}", "") for part in ("id", "time"))
        message = "|".join((*sent, self._webhook_id, str(zlib.crc32(body))))
        try:
            signature = base64.b64decode(headers.get("paypal-transmission-sig", ""), validate=True)
            key.verify(signature, message.encode(), padding.PKCS1v15(), hashes.SHA256())
        except (InvalidSignature, ValueError):
            return False
        return True

    def _fetch(self, url: str) -> x509.Certificate | None:
        """Anyone can cause a fetch, so it has a limit of its own and leaves the account's alone."""
        if not self._fetching.acquire(timeout=SECONDS_BETWEEN_FETCHES):
            raise CallFailed("Another certificate is being fetched.")
        try:
            if url in self._certificates:
                return self._certificates[url]
            if time.monotonic() < self._next_fetch:
                raise CallFailed("Another certificate was fetched a moment ago.")
            self._next_fetch = time.monotonic() + SECONDS_BETWEEN_FETCHES
            answer = self._http.call("GET", url, {"Accept": "*/*"}, paced=False)
            if answer.status == 404:
                return None
            try:
                certificate = x509.load_pem_x509_certificate(answer.content)
            except ValueError:
                raise CallFailed(f"PayPal gave no certificate (HTTP {answer.status}).") from None
            if len(self._certificates) >= MAX_CERTIFICATES:
                del self._certificates[next(iter(self._certificates))]
            self._certificates[url] = certificate
            return certificate
        finally:
            self._fetching.release()


class _Event(Wire):
    event_type: Word
    resource: dict[str, Any]


def _refund_in(resource: dict[str, Any]) -> RefundStub:
    is_v1 = resource.keys() & {"state", "sale_id", "capture_id"}
    return RefundV1.read(resource).as_v2() if is_v1 else RefundStub.read(resource)


def read(body: bytes) -> tuple[ProviderEvent, ...]:
    event = _Event.read_if_valid(body)
    if event is None:
        return ()
    kind = event.event_type
    try:
        if kind in _REFUND_EVENTS:
            refund = _refund_in(event.resource)
            provider_event = ProviderEvent(
                kind=kind,
                payment_id=refund.capture_id,
                refund_id=refund.id,
                marker=refund.marker,
                claimed_status=refund.desk_status if refund.status else None,
            )
            return (provider_event,)
        if kind in ("PAYMENT.CAPTURE.REVERSED", "PAYMENT.SALE.REVERSED"):
            # PayPal took the money back. Its id and marker must never pass for our refund's.
            capture_id = _refund_in(event.resource).capture_id
            return (ProviderEvent(kind=kind, payment_id=capture_id),) if capture_id else ()
        if kind.startswith("CUSTOMER.DISPUTE."):
            return tuple(
                ProviderEvent(kind=kind, payment_id=dispute.payment_id, dispute=dispute)
                for dispute in Dispute.read(event.resource).observed()
            )
    except Unreadable as problem:
        return (unreadable_event(kind, problem),)
    return ()
