"""What the providers' webhook checks have in common."""

import hashlib
import hmac
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from refunds.providers.events import Verdict, WebhookCheck

TOLERANCE_SECONDS = 300


def rejected(detail: str) -> WebhookCheck:
    return WebhookCheck(verdict=Verdict.REJECTED, detail=detail)


NO_SECRET = rejected("This account has no webhook_secret.")
BAD_SIGNATURE = rejected("The signature is missing or does not match.")
STALE = rejected(f"The timestamp is missing, or more than {TOLERANCE_SECONDS} s from now.")


def genuine(event_id: str | None, content: bytes) -> WebhookCheck:
    """An event without a usable id is known by its content."""
    if not event_id or len(event_id) > 255 or not event_id.isprintable():
        event_id = hashlib.sha256(content).hexdigest()
    return WebhookCheck(verdict=Verdict.GENUINE, event_id=event_id)


def lower_names(headers: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): value for name, value in headers.items()}


def is_fresh(timestamp: str, now: datetime) -> bool:
    if not re.fullmatch(r"[0-9]{1,12}", timestamp):
        return False
    return abs(now.timestamp() - int(timestamp)) <= TOLERANCE_SECONDS


def any_match(expected: Iterable[str], given: Sequence[str]) -> bool:
    """Several of each while a secret is rotated. Each comparison takes constant time."""
    return any(
        theirs.isascii() and hmac.compare_digest(ours, theirs)
        for ours in expected
        for theirs in given
    )
