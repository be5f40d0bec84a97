from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from django.db.models import Q, QuerySet, Sum

from reconciliation.close.period import Period
from refunds.domain.money import Money
from refunds.domain.states import spoken
from refunds.models import JournalEntry
from refunds.spreadsheets.writing import Cell

HEADER = [
    "Journal No",
    "Journal Date",
    "Account",
    "Debits",
    "Credits",
    "Currency",
    "Description",
    "Reference",
    "Provider Account",
    "Provider Date",
]


@dataclass(frozen=True, slots=True)
class Balance:
    """Of one ledger account in one currency. A debit balance is positive."""

    ledger_account: str
    opening: Money
    debits: Money
    credits: Money
    closing: Money


def entries(period: Period, account: str = "") -> QuerySet[JournalEntry]:
    posted = _of(account).filter(posted_on__range=(period.first_day, period.last_day))
    return posted.select_related("refund", "provider_refund", "adjustment")


def rows(period: Period, account: str = "") -> Iterator[list[Cell]]:
    """Two lines an entry, under one number."""
    for entry in entries(period, account).order_by("posted_on", "pk").iterator():
        provider_id = entry.provider_refund.provider_id if entry.provider_refund else ""
        external = entry.adjustment.external_reference if entry.adjustment else ""
        head: list[Cell] = [f"RD{entry.pk.hex[-18:]}", entry.posted_on]
        tail: list[Cell] = [
            entry.currency,
            f"{spoken(entry.kind).capitalize()} {provider_id or external}".strip(),
            entry.refund.reference if entry.refund else "",
            entry.account_id,
            entry.happened_on,
        ]
        yield [*head, entry.debit_account, entry.money.major, None, *tail]
        yield [*head, entry.credit_account, None, entry.money.major, *tail]


def balances(period: Period, account: str = "") -> list[Balance]:
    before = Q(posted_on__lt=period.first_day)
    posted = _of(account).filter(posted_on__lte=period.last_day)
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


def _of(account: str) -> QuerySet[JournalEntry]:
    return JournalEntry.objects.filter(account=account) if account else JournalEntry.objects.all()
