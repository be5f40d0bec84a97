"""What a caller asks for, checked before anything is stored."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import orjson

from refunds.domain.errors import InvalidInput
from refunds.domain.identity import fold_reference
from refunds.domain.money import Money
from refunds.domain.reasons import clean_code
from refunds.domain.text import MAX_NAME_LENGTH, clean_email, clean_identifier, clean_text

MAX_REASON_LENGTH = 1000
MAX_METADATA_BYTES = 16 * 1024
MAX_METADATA_DEPTH = 5


@dataclass(frozen=True, slots=True, kw_only=True)
class Intent:
    reference: str
    account: str
    payment: str
    money: Money
    reason: str
    reason_code: str
    on_behalf_of: str
    customer: str
    customer_email: str
    order: str
    metadata: dict[str, Any]
    provider_options: dict[str, Any]

    @property
    def folded_reference(self) -> str:
        return fold_reference(self.reference)


def make_intent(
    *,
    reference: str,
    account: str,
    payment: str,
    money: Money,
    reason: str,
    reason_code: str = "",
    on_behalf_of: str = "",
    customer: str = "",
    customer_email: str = "",
    order: str = "",
    metadata: Mapping[str, Any] | None = None,
    provider_options: Mapping[str, Any] | None = None,
) -> Intent:
    reference = clean_identifier(reference, field="reference")
    clean_identifier(fold_reference(reference), field="reference")  # Folding can lengthen it.
    return Intent(
        reference=reference,
        account=clean_identifier(account, field="account"),
        payment=clean_identifier(payment, field="payment"),
        money=money,
        reason=clean_text(reason, field="reason", limit=MAX_REASON_LENGTH, required=True),
        reason_code=clean_code(reason_code),
        on_behalf_of=clean_text(on_behalf_of, field="on_behalf_of", limit=MAX_NAME_LENGTH),
        customer=clean_text(customer, field="customer", limit=MAX_NAME_LENGTH),
        customer_email=clean_email(customer_email, field="customer_email"),
        order=clean_text(order, field="order", limit=MAX_NAME_LENGTH),
        metadata=_clean_object(metadata or {}, field="metadata"),
        provider_options=_clean_object(provider_options or {}, field="provider_options"),
    )


def _clean_object(value: Mapping[str, Any], *, field: str) -> dict[str, Any]:
    _check_nested(dict(value), field=field, depth=0)
    try:
        size = len(orjson.dumps(dict(value)))
    except orjson.JSONEncodeError:
        message = f"The {field} holds a value that JSON cannot carry."
        raise InvalidInput("invalid", message, field=field) from None
    if size > MAX_METADATA_BYTES:
        message = f"The {field} is over {MAX_METADATA_BYTES} bytes as JSON."
        raise InvalidInput("too_long", message, field=field)
    return dict(value)


def _check_nested(value: object, *, field: str, depth: int) -> None:
    if isinstance(value, str):
        clean_text(value, field=field, limit=MAX_METADATA_BYTES)
    elif isinstance(value, float) and not math.isfinite(value):
        raise InvalidInput("invalid", f"The {field} holds a number out of range.", field=field)
    elif isinstance(value, dict | list):
        if depth == MAX_METADATA_DEPTH:
            message = f"The {field} nests over {MAX_METADATA_DEPTH} levels."
            raise InvalidInput("too_deep", message, field=field)
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check_nested(item, field=field, depth=depth + 1)
