"""For books in one currency: a converted refund counts at what the provider took for it.

Both sides of its conversion go to the refunds account, where the customer's currency cancels.
That leaves the exchange account with only the loss or gain on a refund that came back.
"""

import hashlib
from collections import Counter
from collections.abc import Generator
from itertools import groupby
from typing import Any

from django.db.models import Case, Exists, F, OuterRef, QuerySet, Subquery, TextField, Value, When
from django.db.models.functions import Coalesce

from reconciliation.general_ledger.journals import Journal, LedgerAccount
from refunds import configuration
from refunds.domain import costs
from refunds.domain.journal import EntryKind, Ledger
from refunds.domain.money import Money
from refunds.models import JournalEntry


def valued(entries: QuerySet[JournalEntry]) -> QuerySet[JournalEntry]:
    """A conversion's entries get `refunds_account`, which takes the exchange account's place."""
    settled = JournalEntry.objects.filter(
        kind=EntryKind.EXCHANGE, provider_refund=OuterRef("provider_refund")
    ).exclude(currency=F("provider_refund__currency"))
    configured = configuration.current().accounts.items()
    booked = JournalEntry.objects.filter(account=OuterRef("account"), debit_ledger=Ledger.REFUNDS)
    name = Case(
        *(When(account=name, then=Value(each.refunds_account)) for name, each in configured),
        default=Coalesce(  # For an account that has left the config.
            Subquery(booked.order_by("-pk").values("debit_account")[:1]), Value("Refunds")
        ),
        output_field=TextField(),
    )
    is_converted = When(Exists(settled), kind=EntryKind.EXCHANGE, then=name)
    return entries.annotate(refunds_account=Case(is_converted, output_field=TextField()))


def of_conversions(entries: Any) -> Any:
    return entries.filter(kind=EntryKind.EXCHANGE, refunds_account__isnull=False)


def losses(entries: QuerySet[JournalEntry]) -> Generator[Journal, None, None]:
    """One for each refund and day among `entries` on which its loss or gain changed."""
    wanted = of_conversions(entries)
    days = set(wanted.values_list("posted_on", "currency").distinct())
    history = JournalEntry.objects.filter(provider_refund__in=wanted.values("provider_refund"))
    history = of_conversions(valued(history)).select_related("provider_refund", "refund")
    rows = history.order_by("provider_refund", "posted_on", "pk").iterator()
    for known, own in groupby(rows, lambda entry: entry.provider_refund):
        held: Counter[str] = Counter()
        for day, of_day in groupby(own, lambda entry: entry.posted_on):
            before = costs.exchange_loss(held, known.currency)
            for entry in of_day:
                sign = 1 if entry.debit_ledger == Ledger.EXCHANGE else -1
                held[entry.currency] += sign * entry.amount_minor
            change = costs.exchange_loss(held, known.currency)
            change.subtract(before)
            for currency, minor in change.items():
                if minor and (day, currency) in days:
                    yield _loss(entry, Money(minor, currency))


def _loss(entry: Any, money: Money) -> Journal:
    is_debit = entry.debit_ledger == Ledger.EXCHANGE
    exchange = entry.debit_account if is_debit else entry.credit_account
    named = f"{entry.provider_refund_id} {entry.posted_on} {money.currency}"
    return Journal(
        number=f"RD{hashlib.sha256(named.encode()).hexdigest()[:18]}",
        posted_on=entry.posted_on,
        account=entry.account_id,
        currency=money.currency,
        description=f"Exchange difference {entry.provider_refund.provider_id}",
        lines=[
            (LedgerAccount(exchange, Ledger.EXCHANGE), money),
            (
                LedgerAccount(entry.refunds_account, Ledger.REFUNDS),
                Money(-money.minor, money.currency),
            ),
        ],
        reference=entry.refund.reference if entry.refund else "",
    )
