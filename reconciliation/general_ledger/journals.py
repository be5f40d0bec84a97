"""What an export holds: balanced journals, each of one day, account and currency."""

import hashlib
from collections import Counter
from collections.abc import Generator
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

from django.db.models import Q, QuerySet, Sum

from reconciliation.close.period import Period
from refunds.domain.journal import EntryKind, Ledger, debit_and_credit
from refunds.domain.money import Money
from refunds.domain.states import spoken
from refunds.models import JournalEntry
from refunds.queries.account_names import names_of

_SIDES = ("kind", "debit_account", "debit_ledger", "credit_account", "credit_ledger", "currency")


class LedgerAccount(NamedTuple):
    name: str
    ledger: Ledger


@dataclass(frozen=True, slots=True)
class Journal:
    number: str  # 20 characters; QuickBooks takes 21.
    posted_on: date
    account: str
    currency: str
    description: str
    lines: list[tuple[LedgerAccount, Money]]  # A debit is positive.
    reference: str = ""
    happened_on: date | None = None

    @property
    def memo(self) -> str:
        """On one line."""
        return " ".join(f"{self.description} {self.reference} ({self.account})".split())


def of_account(account: str) -> QuerySet[JournalEntry]:
    return JournalEntry.objects.filter(Q(account=account) if account else Q())


def posted(period: Period, account: str) -> QuerySet[JournalEntry]:
    return of_account(account).filter(posted_on__range=(period.first_day, period.last_day))


def in_detail(entries: QuerySet[JournalEntry]) -> Generator[Journal, None, None]:
    """One for each entry."""
    ids = ("provider_refund__provider_id", "adjustment__external_reference")
    own = ("id", "posted_on", "happened_on", "account", "amount_minor", "refund__reference")
    fields = (*_SIDES, *entries.query.annotations, *own, *ids)
    rows: Any = entries.order_by("posted_on", "pk").values_list(*fields, named=True)
    for row in rows.iterator():
        debited, credited = _sides(row)
        other_id = row.provider_refund__provider_id or row.adjustment__external_reference or ""
        yield Journal(
            number=f"RD{row.id.hex[-18:]}",
            posted_on=row.posted_on,
            account=row.account,
            currency=row.currency,
            description=f"{spoken(row.kind).capitalize()} {other_id}".strip(),
            lines=[
                (debited, Money(row.amount_minor, row.currency)),
                (credited, Money(-row.amount_minor, row.currency)),
            ],
            reference=row.refund__reference or "",
            happened_on=row.happened_on,
        )


def by_day(entries: QuerySet[JournalEntry]) -> Generator[Journal, None, None]:
    """With each ledger account's net movement. A day that nets to nothing has no journal."""
    key = ("posted_on", "account", "currency")
    rows = _summed(entries, "posted_on", "account").order_by(*key).iterator()
    for (day, account, currency), group in groupby(rows, lambda r: [getattr(r, k) for k in key]):
        lines = [(name, Money(minor, currency)) for (name, _), minor in _net(group).items()]
        # The same on every export, even after a renaming, so that a package can refuse a repeat.
        digest = hashlib.sha256(names_of(account)[0].encode()).hexdigest()
        if lines := sorted((line for line in lines if line[1].minor), key=lambda x: -x[1].minor):
            number = f"RD{day:%y%m%d}{currency}{digest[:9]}"
            yield Journal(number, day, account, currency, f"Refunds of {day}", lines)


def balances(entries: QuerySet[JournalEntry]) -> Counter[tuple[LedgerAccount, str]]:
    """In minor units, for each ledger account and currency that has an entry."""
    return _net(_summed(entries))


def _summed(entries: Any, *fields: str) -> Any:
    fields = (*_SIDES, *entries.query.annotations, *fields)
    grouped = entries.values(*fields).annotate(minor=Sum("amount_minor"))
    return grouped.values_list(*fields, "minor", named=True)


def _net(rows: Any) -> Counter[tuple[LedgerAccount, str]]:
    net: Counter[tuple[LedgerAccount, str]] = Counter()
    for row in rows:
        debited, credited = _sides(row)
        net[debited, row.currency] += int(row.minor)
        net[credited, row.currency] -= int(row.minor)
    return net


def _sides(row: Any) -> tuple[LedgerAccount, LedgerAccount]:
    if row.debit_ledger:
        debit, credit = Ledger(row.debit_ledger), Ledger(row.credit_ledger)
    else:  # An entry of 0.1.0, which had no payable.
        debit, credit = debit_and_credit(EntryKind(row.kind), pays_debt=False)
    debited = LedgerAccount(row.debit_account, debit)
    credited = LedgerAccount(row.credit_account, credit)
    if name := getattr(row, "refunds_account", None):  # See `conversions.valued`.
        refunds = LedgerAccount(name, Ledger.REFUNDS)
        return (refunds, credited) if debit == Ledger.EXCHANGE else (debited, refunds)
    return debited, credited
