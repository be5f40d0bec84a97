from collections import Counter
from dataclasses import dataclass

from django.db.models import Q, QuerySet, Sum

from reconciliation.close.period import Period
from reconciliation.general_ledger import journals
from refunds.domain.money import Money
from refunds.models import JournalEntry


@dataclass(frozen=True, slots=True)
class Balance:
    """Of one ledger account in one currency. A debit balance is positive."""

    ledger_account: str
    opening: Money
    debits: Money
    credits: Money
    closing: Money


def entries(period: Period, account: str = "") -> QuerySet[JournalEntry]:
    posted = journals.posted(period, account)
    return posted.select_related("refund", "provider_refund", "adjustment")


def balances(period: Period, account: str = "") -> list[Balance]:
    before = Q(posted_on__lt=period.first_day)
    posted = journals.of_account(account).filter(posted_on__lte=period.last_day)
    sums = posted.values_list("debit_account", "credit_account", "currency").annotate(
        earlier=Sum("amount_minor", filter=before, default=0),
        during=Sum("amount_minor", filter=~before, default=0),
    )
    opening: Counter[tuple[str, str]] = Counter()
    debits, credits = opening.copy(), opening.copy()
    for debited, credited, currency, earlier, during in sums:
        opening[currency, debited] += earlier
        opening[currency, credited] -= earlier
        debits[currency, debited] += during
        credits[currency, credited] += during
    found = []
    for key in sorted(opening):
        figures = opening[key], debits[key], credits[key], opening[key] + debits[key] - credits[key]
        found.append(Balance(key[1], *(Money(minor, key[0]) for minor in figures)))
    return found
