"""Reason codes: a short list to count refunds by, beside the reason in words."""

import re
from collections.abc import Sequence

from refunds.domain.errors import InvalidInput
from refunds.domain.text import MAX_NAME_LENGTH, clean_text

STANDARD_CODES = (
    "return",
    "cancellation",
    "duplicate_charge",
    "fraud",
    "goodwill",
    "price_adjustment",
    "other",
)
CODE_PATTERN = r"^[a-z][a-z0-9_]{0,63}$"


def clean_code(text: str) -> str:
    """In a spreadsheet, people type "Price adjustment"."""
    text = clean_text(text, field="reason_code", limit=MAX_NAME_LENGTH)
    return re.sub(r"[\s-]+", "_", text.lower())


def require_known(code: str, known: Sequence[str]) -> None:
    if code and code not in known:
        message = f"There is no reason code {code[:70]!r}. The codes are: {', '.join(known)}."
        raise InvalidInput("unknown_reason_code", message, field="reason_code")
