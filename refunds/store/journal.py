"""Writes the journal entries that `domain.journal` calls for."""

from datetime import date, datetime
from uuid import UUID

from django.db import connection

from refunds import clock, configuration
from refunds.clients import capabilities_of
from refunds.domain import journal
from refunds.domain.journal import Entry
from refunds.domain.states import State
from refunds.models import Account, EntryKind, JournalEntry, ProviderRefund, Refund
from refunds.store import postings, statements
from refunds.store.payment_aggregate import PaymentAggregate, settings_of
from refunds.store.unit_of_work import UnitOfWork

OUTSIDE_LOCK = int.from_bytes(b"outside")


def add_entry(
    unit: UnitOfWork,
    entry: Entry,
    *,
    account: str,
    currency: str,
    happened_on: date,
    **about: UUID | None,
) -> JournalEntry | None:
    """`about` is the ids of the records that it rests on. None if the provider keeps the books."""
    holder = unit.account(account)
    if capabilities_of(holder.provider).keeps_own_ledger:
        return None
    settings = settings_of(holder)
    return unit.add(
        JournalEntry(
            kind=entry.kind,
            account_id=account,
            debit_account=journal.account_name(entry.debit, settings, account),
            credit_account=journal.account_name(entry.credit, settings, account),
            debit_ledger=entry.debit,
            credit_ledger=entry.credit,
            amount_minor=entry.minor,
            currency=currency,
            happened_on=happened_on,
            posted_on=journal.posting_date(happened_on, closed_through=holder.closed_through),
            created_at=unit.now,
            **about,
        )
    )


def post(unit: UnitOfWork, kind: EntryKind, row: ProviderRefund, refund: Refund | None) -> None:
    """A provider refund's money has left, or has come back."""
    debit, credit = journal.debit_and_credit(kind, pays_debt=refund is not None)
    entry = add_entry(
        unit,
        Entry(kind, debit, credit, row.amount_minor),
        account=row.account_id,
        currency=row.currency,
        happened_on=clock.local_date(row.changed_at),
        refund_id=refund.pk if refund else None,
        provider_refund_id=row.pk,
        observation_id=row.observation_id,
    )
    if entry and refund and kind == EntryKind.REFUND:
        unit.newly_paid.setdefault(row.account_id, []).append(row.provider_id)
    if entry and (posting := configuration.current().ledger_posting):
        postings.queue(unit, entry, posting.to, row, refund)


def books_begin(account: Account) -> datetime:
    return clock.start_of(clock.local_date(account.created_at))


def book_accepted(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """Keep the books true for refunds that the desk did not ask for."""
    for row in (rows := payment.provider_refunds):
        if row.is_accepted or row.is_booked or row.refund_id is None or len(rows) > 1:
            since = books_begin(payment.account)
            is_due = journal.books_as_accepted(payment, row, books_begin=since)
            if is_due and not row.is_booked:
                _wait_for_other_names(payment.account)
                is_due = row.refund_id is not None or not any(
                    twin.is_booked or (twin.refund and twin.refund.state == State.SUCCEEDED)
                    for twin in _under_other_names(unit, payment.account, [row.provider_id])
                )
            set_booked(unit, row, is_due)


def take_over_from_other_names(unit: UnitOfWork) -> None:
    """A refund of ours that another account took for an outside one is booked here alone."""
    for name, provider_ids in unit.newly_paid.items():
        if not _shares_provider(account := unit.account(name)):
            continue
        for row in _under_other_names(unit, account, provider_ids):
            if row.is_booked and (twin := unit.payment_of(row).provider_refund(row.provider_id)):
                set_booked(unit, twin, False)


def _shares_provider(account: Account) -> bool:
    configured = configuration.current().accounts.values()
    return sum(each.provider == account.provider for each in configured) > 1


def _wait_for_other_names(account: Account) -> None:
    """Two accounts can find one refund at once, each unable to see the other's commit."""
    if _shares_provider(account):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [OUTSIDE_LOCK])


def _under_other_names(unit: UnitOfWork, account: Account, ids: list[str]) -> list[ProviderRefund]:
    """Not locked. There is seldom any, so the query is kept to one table."""
    elsewhere = "provider_id = ANY(%s) AND account_id <> %s"
    same = statements.select(ProviderRefund, elsewhere, ids, account.name, prepare=unit.by_key)
    return [row for row in same if unit.account(row.account_id).provider == account.provider]


def set_booked(unit: UnitOfWork, row: ProviderRefund, is_booked: bool) -> None:
    if is_booked != row.is_booked:
        row.is_booked = is_booked
        kind = EntryKind.REFUND if is_booked else EntryKind.REVERSAL
        post(unit, kind, row, refund=None)
