"""Replay windows and quiet periods pass on the provider's clock, and the desk's can be wrong.

The skew is how many seconds the desk's clock is ahead of the provider's. Where the two disagree,
each rule takes the reading that cannot pay twice.
"""

from datetime import datetime, timedelta, tzinfo

from refunds.domain.rows import Account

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


def quiet_from(account: Account, since: datetime) -> datetime:
    """Where a quiet period is counted from, so that it has passed on both clocks when it ends.

    A clock step starts it again, because `since` may have been read off the wrong clock.
    """
    ahead = timedelta(seconds=max(account.clock_skew_seconds, 0))
    return max(since, account.clock_stepped_at or since) + ahead


def provider_now(account: Account, now: datetime) -> datetime:
    return now - timedelta(seconds=account.clock_skew_seconds)


def is_date_certain(account: Account, now: datetime, zone: tzinfo) -> bool:
    return provider_now(account, now).astimezone(zone).date() == now.astimezone(zone).date()


def problem_of(account: Account) -> str | None:
    if not account.clock_skew_seconds:
        return None
    way = "ahead of" if account.clock_skew_seconds > 0 else "behind"
    return (
        f"At the provider's last answer, the database's clock was "
        f"{timedelta(seconds=abs(account.clock_skew_seconds))} {way} the provider's. Set it right."
    )
