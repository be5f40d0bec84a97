"""Standard Webhooks, with the bodies that the fixtures of Fragment's SDK show."""

import base64
from typing import Any

from pydantic import AliasPath, Field

from refunds.domain.evidence import Status
from refunds.providers.events import ObservedDispute, ProviderEvent, unreadable_event
from refunds.providers.wire import Id, Unreadable, Wire, Word

_CLAIMS = {
    "payment.refund_initiated": Status.PENDING,
    "payment.refund_settled": Status.SUCCEEDED,
    "payment.refund_failed": Status.FAILED,
}


class _Event(Wire):
    type: Word
    data: Any = None


class _Data(Wire):
    payment_key: Id = Field(validation_alias=AliasPath("payment", "ik"))
    ledger_key: Id | None = Field(None, validation_alias=AliasPath("ledger", "ik"))
    refund_id: Id | None = Field(None, validation_alias=AliasPath("event", "refund", "id"))
    refund_key: Id | None = Field(None, validation_alias=AliasPath("event", "refund", "ik"))
    dispute_id: Id | None = Field(None, validation_alias=AliasPath("event", "dispute", "id"))


def decode_secret(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def read(body: bytes, *, ledger: str) -> tuple[ProviderEvent, ...]:
    event = _Event.read_if_valid(body)
    if event is None or not event.type.startswith(("payment.refund", "payment.dispute")):
        return ()
    try:
        data = _Data.read(event.data)
    except Unreadable as problem:
        return (unreadable_event(event.type, problem),)
    if data.ledger_key not in (None, ledger):
        return (ProviderEvent(kind=event.type, not_ours="It is about another ledger."),)
    dispute = None
    if data.dispute_id:
        dispute = ObservedDispute(id=data.dispute_id, payment_id=data.payment_key)
    return (
        ProviderEvent(
            kind=event.type,
            payment_id=data.payment_key,
            refund_id=data.refund_id or "",
            marker=data.refund_key or "",
            claimed_status=_CLAIMS.get(event.type),
            dispute=dispute,
            proves_dispute=dispute is not None,
        ),
    )
