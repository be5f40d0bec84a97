"""Queues a journal entry's copy for an outside ledger, in the entry's own commit."""

from refunds import clock
from refunds.domain import journal
from refunds.domain.identity import stem_of
from refunds.models import JournalEntry, LedgerPosting, ProviderRefund, Refund
from refunds.queries.account_names import names_of
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def queue(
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
