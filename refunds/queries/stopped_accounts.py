"""What waits on an account that is not sending."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import Count, Q, QuerySet, Sum

from refunds.domain.cases import CaseKind
from refunds.domain.money import Money
from refunds.domain.states import State
from refunds.models import Account, Case, Refund


@dataclass(frozen=True, slots=True)
class Backlog:
    count: int
    totals: list[Money]
    duplicates: int  # Open cases of a reference that was refunded twice.


def stopped_accounts() -> QuerySet[Account]:
    sending = Q(paused_at=None, read_trouble="", send_trouble="", merchant_problem="")
    return Account.objects.filter(~sending | Q(is_configured=False) | Q(mode="watch"))


def ready_to_send(account: str) -> QuerySet[Refund]:
    return Refund.objects.filter(account=account, state=State.APPROVED, hold="")


def backlog_of(account: str) -> Backlog:
    by_currency = ready_to_send(account).values_list("currency").order_by("currency")
    sums = list(by_currency.annotate(Count("pk"), Sum("amount_minor")))
    duplicates = Case.objects.filter(account=account, kind=CaseKind.DUPLICATE, closed_at=None)
    return Backlog(
        count=sum(count for _, count, _ in sums),
        totals=[Money(int(minor), currency) for currency, _, minor in sums],
        duplicates=duplicates.count(),
    )


def awaiting_recheck(account: str, *, now: datetime) -> QuerySet[Refund]:
    """Those that may be sent or replayed once a worker looks at them again."""
    return Refund.objects.filter(
        account=account,
        state__in=[State.APPROVED, State.UNKNOWN],
        attempt_deadline=None,
        next_action_at__gt=now,
    )
