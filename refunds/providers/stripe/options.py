"""The `provider_options` of a Stripe refund, and the parameters that they become."""

import re

from refunds.providers.base import Options
from refunds.providers.checks import Option
from refunds.providers.stripe.objects import MARKER

_FLAGS = ("reverse_transfer", "refund_application_fee")
_TEXTS = ("reason", "instructions_email")


def _matching(pattern: str, expected: str) -> Option:
    return Option(lambda value: isinstance(value, str) and re.fullmatch(pattern, value), expected)


def _is_metadata(value: object) -> bool:
    # Stripe takes 50 entries, and one is our key. It drops an entry whose text is empty.
    return (
        isinstance(value, dict)
        and len(value) < 50
        and MARKER not in value
        and all(re.fullmatch(r"[^\[\]]{1,40}", name) for name in value)
        and all(isinstance(text, str) and 1 <= len(text) <= 500 for text in value.values())
    )


OPTIONS = {
    "connected_account": _matching(r"acct_[A-Za-z0-9_]{1,100}", "an account id, such as acct_123"),
    **dict.fromkeys(_FLAGS, Option(lambda value: isinstance(value, bool), "true or false")),
    "reason": _matching(
        "duplicate|fraudulent|requested_by_customer",
        "duplicate, fraudulent or requested_by_customer",
    ),
    "instructions_email": _matching(r"[^\s@]{1,64}@[^\s@]{1,255}", "an email address"),
    "metadata": Option(
        _is_metadata,
        "an object of at most 49 texts of 1 to 500 characters, whose names have at most "
        f"40 characters and no square brackets, and are not {MARKER}",
    ),
}
# No code becomes `fraudulent`, which makes Stripe block the card and the email address.
FOR_REASON: dict[str, Options] = {
    "return": {"reason": "requested_by_customer"},
    "cancellation": {"reason": "requested_by_customer"},
    "duplicate_charge": {"reason": "duplicate"},
}


def parameters(options: Options) -> dict[str, str]:
    """In one order, whatever order the options are in."""
    metadata = sorted(options.get("metadata", {}).items())
    return (
        {flag: str(options[flag]).lower() for flag in _FLAGS if flag in options}
        | {name: options[name] for name in _TEXTS if name in options}
        | {f"metadata[{name}]": text for name, text in metadata}
    )
