"""An exchange with a provider, fit for a bug report. Only values that are listed here are kept."""

import json
import re
from collections.abc import Callable, Mapping
from urllib.parse import parse_qsl

REMOVED = "[removed]"
_KEY = re.compile(r"[0-9a-f]{32}-[0-9]+")
_FIELDS = {
    *("id", "charge", "payment_intent", "pspReference", "paymentPspReference", "debug_id"),
    *("object", "__typename", "type", "query", "status", "resultCode", "mode"),
    *("amount", "amount_captured", "amount_refunded", "refundedAmount", "value"),
    *("currency", "currency_code", "created", "create_time", "update_time"),
    *("code", "errorCode", "errorType", "issue", "failure_reason", "pending_reason"),
}
# Not even the names inside these are kept: merchants choose them.
_FREE_FORM = ("metadata", "parameters", "additionalData")
_HEADERS = {
    *("content-type", "date", "retry-after", "stripe-version", "transient-error"),
    *("idempotency-key", "paypal-request-id", "idempotent-replayed"),
    *("request-id", "x-request-id", "paypal-debug-id", "pspreference"),
}
Scrub = Callable[[str], str]


def message(headers: Mapping[str, str], content: bytes, scrub: Scrub) -> dict[str, object]:
    kept = {name.lower(): scrub(text) for name, text in headers.items() if name.lower() in _HEADERS}
    try:
        body = _redact(json.loads(content), "", scrub)
    except (ValueError, RecursionError):
        is_form = "x-www-form-urlencoded" in kept.get("content-type", "")
        form = dict(parse_qsl(content.decode(errors="replace")))
        body = _redact(form, "", scrub) if is_form else f"[{len(content)} bytes]"
    return {"headers": kept, "body": body}


def _redact(value: object, name: str, scrub: Scrub) -> object:
    if isinstance(value, dict):
        if name in _FREE_FORM:
            return {scrub(key): item for key, item in value.items() if _is_our_key(item)}
        return {scrub(key): _redact(item, key, scrub) for key, item in value.items()}
    if isinstance(value, list):
        return [_redact(item, name, scrub) for item in value]
    if value is None or isinstance(value, bool) or _is_our_key(value):
        return value
    if name not in _FIELDS:
        return REMOVED
    return scrub(value) if isinstance(value, str) else value


def _is_our_key(value: object) -> bool:
    return isinstance(value, str) and bool(_KEY.fullmatch(value))
