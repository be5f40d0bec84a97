"""Standard Webhooks. Fragment's payloads are not documented, so one only prompts a lookup."""

import base64
from typing import Any

from refunds.domain.evidence import Status
from refunds.providers.events import ProviderEvent
from refunds.providers.fragment.objects import STATUSES
from refunds.providers.wire import Id, Wire, Word

_CLAIMS = {**STATUSES, "processing": Status.PENDING}


class _Keyed(Wire):
    id: Id | None = None
    ik: Id | None = None


class _Payment(_Keyed):
    ledger: _Keyed | None = None


class _Refund(_Keyed):
    status: Any = None


class _Data(Wire):
    payment: _Payment | None = None
    refund: _Refund | None = None
    ledger: _Keyed | None = None


class _Event(Wire):
    type: Word
    data: _Data


def decode_secret(secret: str) -> bytes:
    encoded = secret.removeprefix("whsec_").rstrip("=")
    return base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)


def read(body: bytes, *, ledger: str) -> tuple[ProviderEvent, ...]:
    event = _Event.read_if_valid(body)
    if event is None:
        return ()
    payment, refund = event.data.payment or _Payment(), event.data.refund or _Refund()
    if not (payment.ik or refund.id or refund.ik):
        return ()
    named = event.data.ledger or payment.ledger
    if named and named.ik not in (None, ledger):
        return (ProviderEvent(kind=event.type, not_ours="It is about another ledger."),)
    return (
        ProviderEvent(
            kind=event.type,
            payment_id=payment.ik or "",
            refund_id=refund.id or "",
            marker=refund.ik or "",
            claimed_status=_CLAIMS.get(str(refund.status)),
        ),
    )
