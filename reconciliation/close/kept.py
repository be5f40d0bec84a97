"""A large open month's latest figures, for its page, which says as of when they are.

The tie-out compares refund with refund, so no running total can stand in for it. Closing never
reads from here.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from django.core.cache import cache
from django.db.models import Count, Max

from reconciliation.close.figures import Figures
from reconciliation.close.period import Period
from reconciliation.close.tie_out import CAUSES
from reconciliation.models import ReportMovement
from refunds import clock
from refunds.models import Account, Case, Refund

LARGE = 5000  # Refunds or report rows. A smaller month is worked out for each look at it.
KEPT_FOR = timedelta(hours=1)


def is_large(account: Account, month: Period) -> bool:
    refunds = Refund.objects.filter(account=account, **month.of("created_at"))
    movements = ReportMovement.objects.filter(account=account, **month.of("happened_at"))
    return refunds[LARGE:].exists() or movements[LARGE:].exists()


class Basis(NamedTuple):
    """What is quick to read and can turn a month's verdict."""

    books: list[object]
    open_cases: object


def basis_of(account: Account) -> Basis:
    reports = account.reports.aggregate(Count("finished_at"), Count("withdrawn_at"))
    cases = Case.objects.filter(account=account, closed_at=None, kind__in=CAUSES)
    books = [reports, account.closes.count(), account.restored_at, str(clock.zone())]
    return Basis(books, cases.aggregate(Count("pk"), Max("opened_at")))


def keep(
    account: Account, month: Period, figures: Figures, *, as_of: datetime, basis: Basis
) -> None:
    if is_large(account, month):
        value = figures.model_dump_json(), as_of, basis
        cache.set(_key(account, month), value, timeout=KEPT_FOR.total_seconds())


def latest(account: Account, month: Period) -> tuple[Figures, datetime] | None:
    text, as_of, basis = cache.get(_key(account, month), (None, None, None))
    if not (text and as_of <= clock.now() < as_of + KEPT_FOR):
        return None
    figures, now = Figures.model_validate_json(text), basis_of(account)
    # Cases come and go all day, so only "ties out" is worth a wait to check again.
    stands = basis == now if figures.ties_out else basis.books == now.books
    return (figures, as_of) if stands else None


def _key(account: Account, month: Period) -> str:
    return f"month-figures:{account.name}:{month.first_day}"
