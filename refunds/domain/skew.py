"""Replay windows and quiet periods pass on the provider's clock, and the desk's can be wrong.

The skew is how many seconds the desk's clock is ahead of the provider's. Where the two disagree,
each rule takes the reading that cannot pay twice.
"""

from datetime import datetime, timedelta

# A Date header has whole seconds, and a provider has many servers.
TOLERANCE_SECONDS = 60


def measure(*, now: datetime, provider_now: datetime, known: int) -> int:
    """The skew. It stays as `known` unless one of the clocks has clearly moved."""
    seconds = round((now - provider_now).total_seconds())
    if abs(seconds) <= TOLERANCE_SECONDS / 2:  # Half, or a skew near the tolerance would flap.
        return 0
    return known if abs(seconds - known) <= TOLERANCE_SECONDS else seconds


def is_ahead(stamp: datetime, *, now: datetime) -> bool:
    """Whether something that has happened was dated by a clock that has since gone back."""
    return stamp > now + timedelta(seconds=TOLERANCE_SECONDS)


def earliest(now: datetime, *, skew: int) -> datetime:
    """The time by whichever clock is behind. A replay window starts here."""
    return now - timedelta(seconds=max(skew, 0))


def quiet_from(since: datetime, *, skew: int, stepped_at: datetime | None) -> datetime:
    """Where a quiet period is counted from, so that it has passed on both clocks when it ends.

    A step starts it again, since `since` may have been read off the wrong clock.
    """
    return max(since, stepped_at or since) + timedelta(seconds=max(skew, 0))
