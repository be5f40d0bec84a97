"""How much has been approved with no person, by currency and day."""

from datetime import datetime

from refunds import clock
from refunds.domain.states import REPLACEABLE
from refunds.models import DailyTotal, Refund
from refunds.store.unit_of_work import UnitOfWork


def lock(unit: UnitOfWork, currency: str, moment: datetime) -> DailyTotal:
    return unit.lock(DailyTotal, f"{currency} {clock.local_date(moment)}", create=True)


def follow(unit: UnitOfWork, refund: Refund, *, state_before: str) -> None:
    """A refund that comes to nothing gives its share back. One made after all takes it again."""
    has_ended = refund.state in REPLACEABLE
    if refund.approvals_needed or not refund.approved_at:
        return
    if has_ended != (state_before in REPLACEABLE):
        day = lock(unit, refund.currency, refund.approved_at)
        change = -refund.amount_minor if has_ended else refund.amount_minor
        day.amount_minor = max(0, day.amount_minor + change)
