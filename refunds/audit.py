"""The audit chain: each entry's hash covers the one before it, keyed by the desk's secret."""

import hmac
import re
from datetime import UTC
from typing import Any

import orjson
from django.conf import settings

from refunds.models import AuditEntry, Refund
from refunds.models.audit import ChainHead
from refunds.models.refund import BUSINESS_FIELDS

DESK = "(desk)"  # The actor when no person acts. No user name can hold brackets.
_ESCAPED_NUL = re.compile(rb"(?<!\\)((?:\\\\)*)\\u0000")
_BUSINESS_COLUMNS = [getattr(Refund, name).field.attname for name in BUSINESS_FIELDS]


def storable(json: bytes) -> bytes:
    """PostgreSQL holds no NUL, and a provider's odd text must not keep its evidence out."""
    if b"\\u0000" not in json:
        return json
    return _ESCAPED_NUL.sub("\\1\N{REPLACEMENT CHARACTER}".encode(), json)


def secrets() -> list[str]:
    """The first signs. The retired ones only verify."""
    return [settings.SECRET_KEY, *settings.RETIRED_SECRET_KEYS]


def hash_of(entry: AuditEntry, *, previous: str, secret: str) -> str:
    when = entry.created_at.astimezone(UTC)
    what = (entry.actor, entry.action, entry.before, entry.after)
    return _sign(secret, "audit entry", previous, entry.subject, entry.number, when, *what)


def seal_of(head: ChainHead, *, secret: str) -> str:
    return _sign(secret, "audit head", str(head.pk), head.audit_length, head.audit_hash)


def append(head: ChainHead, entry: AuditEntry) -> None:
    entry.subject = str(head.pk)
    entry.number = head.audit_length = head.audit_length + 1
    secret = settings.SECRET_KEY
    entry.hash = head.audit_hash = hash_of(entry, previous=head.audit_hash, secret=secret)
    head.audit_seal = seal_of(head, secret=secret)


def business_fields(refund: Refund) -> dict[str, Any]:
    """As they read back from the first entry of the refund's chain."""
    fields: dict[str, Any] = orjson.loads(
        orjson.dumps({column: getattr(refund, column) for column in _BUSINESS_COLUMNS})
    )
    return fields


def _sign(secret: str, *parts: object) -> str:
    message = storable(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS))
    # Not hmac.digest, which gives up the interpreter lock, and so makes a busy thread queue for it.
    return hmac.new(secret.encode(), message, "sha256").hexdigest()
