"""How much has been approved with no person, by currency and day."""

from datetime import datetime

from refunds import clock
from refunds.domain import approval
from refunds.models import DailyTotal, Refund
from refunds.store.unit_of_work import UnitOfWork


def lock(unit: UnitOfWork, currency: str, moment: datetime) -> DailyTotal:
    return unit.lock(DailyTotal, f"{currency} {clock.local_date(moment)}", create=True)


def follow(unit: UnitOfWork, refund: Refund, *, state_before: str) -> None:
    change = approval.daily_total_change(refund, state_before=state_before)
    if change and refund.approved_at:
        day = lock(unit, refund.currency, refund.approved_at)
        day.amount_minor = max(0, day.amount_minor + change)
