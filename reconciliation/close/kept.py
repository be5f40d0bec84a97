"""A large open month's latest figures, for its page, which says as of when they are.

The tie-out compares refund with refund, so no running total can stand in for it. Closing never
reads from here.
"""

from datetime import datetime, timedelta

from django.core.cache import cache

from reconciliation.close.figures import Figures
from reconciliation.close.period import Period
from reconciliation.models import ReportMovement
from refunds import clock
from refunds.models import Account, Refund

LARGE = 5000  # Refunds or report rows. A smaller month is worked out for each look at it.
KEPT_FOR = timedelta(hours=1)


def is_large(account: Account, month: Period) -> bool:
    refunds = Refund.objects.filter(account=account, **month.of("created_at"))
    movements = ReportMovement.objects.filter(account=account, **month.of("happened_at"))
    return refunds[LARGE:].exists() or movements[LARGE:].exists()


def keep(account: Account, month: Period, figures: Figures, *, as_of: datetime) -> None:
    if is_large(account, month):
        value = figures.model_dump_json(), as_of
        cache.set(_key(account, month), value, timeout=KEPT_FOR.total_seconds())


def latest(account: Account, month: Period) -> tuple[Figures, datetime] | None:
    text, as_of = cache.get(_key(account, month), (None, None))
    if text and as_of <= clock.now() < as_of + KEPT_FOR:
        return Figures.model_validate_json(text), as_of
    return None


def _key(account: Account, month: Period) -> str:
    return f"month-figures:{account.name}:{month.start.isoformat()}"
