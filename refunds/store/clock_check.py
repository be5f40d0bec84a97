"""Compares the desk's clock with a provider's, and keeps the result on the account."""

from datetime import datetime, timedelta

from refunds import clock
from refunds.domain import skew
from refunds.models import Account, Refund
from refunds.providers.clock import ProviderClock
from refunds.store.unit_of_work import UnitOfWork


def compare(
    unit: UnitOfWork, name: str, theirs: ProviderClock | None, *, refund: Refund | None = None
) -> None:
    """An answer with no date leaves what was known."""
    if theirs is None:
        return
    account, provider_now = unit.account(name), theirs.now()
    # Not `unit.now`: it stands still while a long commit runs, and the provider's clock does not.
    now = clock.now()
    seconds = skew.measure(now=now, provider_now=provider_now, known=account.clock_skew_seconds)
    if seconds != account.clock_skew_seconds:
        _note_step(unit, unit.lock_account(name), seconds, provider_now)
    # What is ahead of both clocks was stamped by a wrong one. It has happened by now.
    latest = max(now, provider_now) + timedelta(seconds=skew.TOLERANCE_SECONDS)
    if account.restored_at and account.restored_at > latest:
        locked = unit.lock_account(name)
        locked.restored_at = locked.restored_at and min(locked.restored_at, latest)
    if refund and refund.quiet_since and not refund.attempt_deadline:
        refund.quiet_since = min(refund.quiet_since, latest)


def _note_step(unit: UnitOfWork, account: Account, seconds: int, provider_now: datetime) -> None:
    before = account.clock_skew_seconds
    if before == seconds:  # Another worker was first.
        return
    account.clock_skew_seconds, account.clock_stepped_at = seconds, provider_now
    account.caught_up_to = None  # It was measured on the clock as it was.
    unit.audit(
        f"account:{account.name}",
        "clock_stepped",
        before={"skew_seconds": before},
        after={"skew_seconds": seconds},
    )
