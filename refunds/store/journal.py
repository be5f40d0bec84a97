"""Writes the journal entries that `domain.journal` calls for, and queues their ledger copies."""

from datetime import datetime

from django.db import connection
from django.db.models import Q, QuerySet

from refunds import clock, configuration
from refunds.domain import journal
from refunds.domain.identity import stem_of
from refunds.domain.states import State
from refunds.models import Account, EntryKind, JournalEntry, LedgerPosting, ProviderRefund, Refund
from refunds.queries.account_names import names_of
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

OUTSIDE_LOCK = int.from_bytes(b"outside")


def post(unit: UnitOfWork, kind: EntryKind, row: ProviderRefund, refund: Refund | None) -> None:
    payment = unit.payment_of(row)
    if payment.capabilities.keeps_own_ledger:
        return
    if refund and kind == EntryKind.REFUND:
        unit.newly_paid.setdefault(payment.account.name, []).append(row.provider_id)
    debit, credit = journal.debit_and_credit(kind, pays_debt=refund is not None)
    happened_on = clock.local_date(row.changed_at)
    posted_on = journal.posting_date(happened_on, closed_through=payment.account.closed_through)
    entry = unit.add(
        JournalEntry(
            kind=kind,
            account_id=row.account_id,
            refund_id=refund.pk if refund else None,
            provider_refund_id=row.pk,
            observation_id=row.observation_id,
            debit_account=journal.account_name(debit, payment.settings, row.account_id),
            credit_account=journal.account_name(credit, payment.settings, row.account_id),
            debit_ledger=debit,
            credit_ledger=credit,
            amount_minor=row.amount_minor,
            currency=row.currency,
            happened_on=happened_on,
            posted_on=posted_on,
            created_at=unit.now,
        )
    )
    if posting := configuration.current().ledger_posting:
        _queue_posting(unit, entry, posting.to, row, refund)


def _queue_posting(
    unit: UnitOfWork, entry: JournalEntry, ledger: str, row: ProviderRefund, refund: Refund | None
) -> None:
    subject = refund.key if refund else _subject_of(unit.payment_of(row), row)
    earlier = LedgerPosting.objects.filter(subject=subject, entry__kind=entry.kind).count()
    facts = {
        "amount": str(entry.amount_minor),
        "currency": entry.currency,
        "account": entry.account_id,
        "reference": refund.reference if refund else row.provider_id,
        "payment": unit.payment_of(row).record.provider_id,
        "provider_refund_id": row.provider_id,
    }
    unit.add(
        LedgerPosting(
            entry_id=entry.pk,
            ledger_account_id=ledger,
            subject=subject,
            key=journal.posting_key(subject, entry.kind, earlier=earlier),
            facts=facts,
            posted=max(row.changed_at, clock.start_of(entry.posted_on)),
            next_try_at=unit.now,
        )
    )


def _subject_of(payment: PaymentAggregate, row: ProviderRefund) -> str:
    """A refund that a restore lost may be in the ledger already, under the key that it carries."""
    with_marker = [each for each in payment.provider_refunds if each.marker == row.marker]
    if stem_of(row.marker) and row.refund_id is None and with_marker == [row]:
        return row.marker
    # An account's first name, so that renaming it changes no key.
    return f"{names_of(row.account_id)[0]}:{row.provider_id}"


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
                counted = Q(is_booked=True) | Q(refund__state=State.SUCCEEDED)
                twins = _under_other_names(payment.account, [row.provider_id])
                is_due = row.refund_id is not None or not twins.filter(counted).exists()
            set_booked(unit, row, is_due)


def take_over_from_other_names(unit: UnitOfWork) -> None:
    """A refund of ours that another account took for an outside one is booked here alone."""
    for name, provider_ids in unit.newly_paid.items():
        account, configured = unit.account(name), configuration.current().accounts.values()
        if sum(each.provider == account.provider for each in configured) < 2:
            continue
        twins = _under_other_names(account, provider_ids).filter(is_booked=True)
        for payment_pk, provider_id in twins.values_list("payment", "provider_id"):
            if twin := unit.payment(payment_pk).provider_refund(provider_id):
                set_booked(unit, twin, False)


def _wait_for_other_names(account: Account) -> None:
    """Two accounts can find one refund at once, each unable to see the other's commit."""
    configured = configuration.current().accounts.values()
    if sum(each.provider == account.provider for each in configured) > 1:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [OUTSIDE_LOCK])


def _under_other_names(account: Account, provider_ids: list[str]) -> QuerySet[ProviderRefund]:
    same = ProviderRefund.objects.filter(provider_id__in=provider_ids)
    return same.filter(account__provider=account.provider).exclude(account=account)


def set_booked(unit: UnitOfWork, row: ProviderRefund, is_booked: bool) -> None:
    if is_booked != row.is_booked:
        row.is_booked = is_booked
        kind = EntryKind.REFUND if is_booked else EntryKind.REVERSAL
        post(unit, kind, row, refund=None)
