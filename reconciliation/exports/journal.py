from collections import Counter
from dataclasses import dataclass
from datetime import date, timedelta

from django.db.models import QuerySet

from reconciliation.close.period import Period
from reconciliation.general_ledger import journals
from reconciliation.sums import stored
from refunds.domain.money import Money
from refunds.models import JournalEntry

_ByAccount = Counter[tuple[str, str]]  # Minor units, by currency and ledger account.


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
    before = Period(date.min, period.first_day - timedelta(days=1))
    (opening, credited), (debits, credits) = _sides(before, account), _sides(period, account)
    opening.subtract(credited)
    found = []
    for key in sorted({*opening, *debits, *credits}):
        figures = opening[key], debits[key], credits[key], opening[key] + debits[key] - credits[key]
        found.append(Balance(key[1], *(Money(minor, key[0]) for minor in figures)))
    return found


def _sides(period: Period, account: str) -> tuple[_ByAccount, _ByAccount]:
    """The debits and the credits."""
    debits, credits = _ByAccount(), _ByAccount()
    sums = stored.read(stored.ENTRIES, period, account)
    for (_, currency, debited, credited), (_, minor) in sums.items():
        debits[currency, debited] += minor
        credits[currency, credited] += minor
    return debits, credits
