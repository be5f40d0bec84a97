"""A provider's time, as the Date header of an answer gave it."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

_PLAUSIBLE_YEARS = range(2020, 2200)


@dataclass(frozen=True, slots=True)
class ProviderClock:
    """It runs on from the header on the monotonic clock, which nobody can set."""

    date: datetime
    received_at: float = field(default_factory=time.monotonic)

    def now(self) -> datetime:
        return self.date + timedelta(seconds=time.monotonic() - self.received_at)


def read_date_header(value: str) -> ProviderClock | None:
    try:
        date = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    if date.year not in _PLAUSIBLE_YEARS:
        return None
    return ProviderClock(date.replace(tzinfo=date.tzinfo or UTC))
