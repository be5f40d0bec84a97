"""Adyen's standard webhooks. With no lookup to turn to, they are the evidence."""

import base64
import hmac
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from refunds.domain.evidence import ObservedRefund, Status
from refunds.domain.identity import stem_of
from refunds.providers import signatures
from refunds.providers.adyen.downloads import is_settlement_report
from refunds.providers.adyen.objects import Amount, PspReference
from refunds.providers.events import (
    ObservedDispute,
    ProviderEvent,
    WebhookCheck,
    refund_event,
    unreadable_event,
)
from refunds.providers.wire import Instant, Text, Unreadable, Wire, plain

# On the last two, success means that the failure happened.
_REFUND_STATUSES = {
    ("REFUND", "true"): Status.SUCCEEDED,
    ("REFUND", "false"): Status.FAILED,
    ("CANCEL_OR_REFUND", "true"): Status.SUCCEEDED,
    ("REFUND_FAILED", "true"): Status.FAILED,
    ("REFUNDED_REVERSED", "true"): Status.FAILED,
}
_OPPOSITES = {"REFUND": "REFUND refused", "REFUND refused": "REFUND"}
# Adyen's reasons, in lower case. "Insufficient balance on payment" is not about the account.
_ABOUT_THE_ACCOUNT = ("insufficient in-process funds on account", "account configuration error")
_NEVER_REPAIRED = "cannot be re-captured"
_DISPUTE_EVENTS = (
    "NOTIFICATION_OF_CHARGEBACK",
    "CHARGEBACK",
    "CHARGEBACK_REVERSED",
    "SECOND_CHARGEBACK",
)


class _SignedAmount(Wire):
    value: int | None = None
    currency: str | None = None


class _Item(Wire, extra="allow"):
    """Loose, because Adyen holds back every later event while we refuse one."""

    pspReference: str | None = None
    originalReference: str | None = None
    merchantAccountCode: str | None = None
    merchantReference: str | None = None
    amount: _SignedAmount | None = None
    eventCode: str | None = None
    success: str | None = None
    additionalData: dict[str, Any] | None = None
    eventDate: Any = None
    reason: Any = None

    def signed_text(self) -> bytes:
        amount = self.amount or _SignedAmount()
        fields = (
            self.pspReference,
            self.originalReference,
            self.merchantAccountCode,
            self.merchantReference,
            amount.value,
            amount.currency,
            self.eventCode,
            self.success,
        )
        return ":".join("" if field is None else str(field) for field in fields).encode()

    def additional(self, name: str) -> str:
        return str((self.additionalData or {}).get(name) or "")


class _Wrapper(Wire):
    NotificationRequestItem: _Item


class _Delivery(Wire):
    live: str | None = None
    notificationItems: list[_Wrapper]

    @property
    def items(self) -> list[_Item]:
        return [wrapper.NotificationRequestItem for wrapper in self.notificationItems]


class _Modification(Wire):
    pspReference: PspReference
    originalReference: PspReference
    merchantReference: str | None = None
    amount: Amount
    eventDate: Instant | None = None
    reason: Text | None = None


def verify(body: bytes, *, keys: Sequence[bytes]) -> WebhookCheck:
    delivery = _Delivery.read_if_valid(body)
    if delivery is None or not delivery.items:
        return signatures.rejected("The body is not an Adyen webhook.")
    for item in delivery.items:
        digests = (hmac.digest(key, item.signed_text(), "sha256") for key in keys)
        expected = (base64.b64encode(digest).decode() for digest in digests)
        if not signatures.any_match(expected, [item.additional("hmacSignature")]):
            return signatures.BAD_SIGNATURE
    # Adyen gives no event id. A repeat is a delivery that says the same, on the same date:
    # the repair of a failed refund differs from its first success in nothing else.
    said = [str(delivery.live).encode()]
    for item in delivery.items:
        unsigned = item.eventDate, item.reason, item.additional("arn")
        said.append(item.signed_text() + repr(unsigned).encode())
    return signatures.genuine(None, b"\n".join(said))


def read(body: bytes, *, merchant: str, live: bool) -> tuple[ProviderEvent, ...]:
    delivery = _Delivery.read_if_valid(body)
    if delivery is None:
        return ()

    def event_of(item: _Item) -> ProviderEvent:
        kind = item.eventCode or ""
        if item.merchantAccountCode != merchant:
            return ProviderEvent(kind=kind, not_ours="It is for another merchant account.")
        if delivery.live != str(live).lower():
            mode = "live" if live else "test"
            return ProviderEvent(kind=kind, not_ours=f"It is not from Adyen's {mode} platform.")
        try:
            return _event(item)
        except Unreadable as problem:
            subject = plain(f"{kind} {item.pspReference}", 100)
            return unreadable_event(kind, problem, name=subject)

    return tuple(event_of(item) for item in delivery.items if _matters(item))


def _matters(item: _Item) -> bool:
    if item.eventCode == "REPORT_AVAILABLE":
        return item.success == "true" and is_settlement_report(item.pspReference or "")
    if item.eventCode in _DISPUTE_EVENTS:
        # A dispute's later events may not name the payment. Its first ones did.
        return bool(item.originalReference)
    if item.eventCode == "CANCEL_OR_REFUND" and item.additional("modification.action") != "refund":
        return False
    return (item.eventCode, item.success) in _REFUND_STATUSES


def _event(item: _Item) -> ProviderEvent:
    kind = item.eventCode or ""
    if kind == "REPORT_AVAILABLE":
        return ProviderEvent(kind=kind, report_name=item.pspReference or "")
    event = _Modification.read(item.model_dump())
    if kind in _DISPUTE_EVENTS:
        dispute = ObservedDispute(
            id=event.pspReference,
            payment_id=event.originalReference,
            money=event.amount.money(),
            provider_status=kind,
            created_at=event.eventDate,
        )
        return ProviderEvent(kind=kind, payment_id=dispute.payment_id, dispute=dispute)
    status = _REFUND_STATUSES[kind, item.success or ""]
    # It may be the payment's reference and not the refund's, which is no marker at all.
    reference = event.merchantReference or ""
    failure = (event.reason or kind) if status is Status.FAILED else ""
    refund = ObservedRefund(
        id=event.pspReference,
        payment_id=event.originalReference,
        marker=reference if stem_of(reference) else "",
        money=event.amount.money(),
        status=status,
        provider_status=kind if item.success == "true" else f"{kind} refused",
        failure=failure,
        failure_is_final=_NEVER_REPAIRED in failure.lower(),
        trace_number=plain(item.additional("arn"), 255),
        changed_at=event.eventDate,
    )
    return replace(
        refund_event(refund, kind=kind, options={}),
        refund=refund,
        contradicts=_OPPOSITES.get(refund.provider_status, ""),
        stops_account=any(words in failure.lower() for words in _ABOUT_THE_ACCOUNT),
    )
