"""Values as pages and messages spell them."""

from datetime import datetime

from django.utils import dateformat, timezone

from refunds.domain import states


def when(moment: datetime | None) -> str:
    return dateformat.format(timezone.localtime(moment), "j M Y, H:i") if moment else ""


def cause(text: str) -> str:
    """A provider's bare code, such as expired_card, as a sentence."""
    return f"The reason given: {states.spoken(text)}." if text.isidentifier() else text
