"""The journal: one entry when money leaves, and one when it comes back."""

from datetime import timedelta

from refunds import clock
from refunds.domain.evidence import Status
from refunds.models import EntryKind, JournalEntry, ProviderRefund, Refund
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit


def post(unit: Unit, kind: EntryKind, *, made: ProviderRefund, refund: Refund | None) -> None:
    file = unit.file_of(made)
    if file.capabilities.keeps_own_ledger:
        return
    debit = file.settings.refunds_account
    credit = file.settings.clearing_account or f"{file.account.name} clearing"
    if kind == EntryKind.REVERSAL:
        debit, credit = credit, debit
    happened_on = posted_on = clock.local_date(made.changed_at)
    if file.account.closed_through:
        posted_on = max(happened_on, file.account.closed_through + timedelta(days=1))
    unit.add(
        JournalEntry(
            kind=kind,
            account_id=made.account_id,
            refund_id=refund.pk if refund else None,
            provider_refund_id=made.pk,
            observation_id=made.observation_id,
            debit_account=debit,
            credit_account=credit,
            amount_minor=made.amount_minor,
            currency=made.currency,
            happened_on=happened_on,
            posted_on=posted_on,
            created_at=unit.now,
        )
    )


def book_accepted(unit: Unit, file: PaymentFile) -> None:
    """Keep the books true for refunds that the desk did not ask for, once people accept them."""
    for made in file.provider_refunds:
        if made.is_accepted or made.is_booked:
            is_booked_as_ours = any(file.proof_of(refund) is made for refund in file.refunds)
            has_left = made.is_live and made.status == Status.SUCCEEDED
            set_booked(unit, made, made.is_accepted and has_left and not is_booked_as_ours)


def set_booked(unit: Unit, made: ProviderRefund, is_booked: bool) -> None:
    if is_booked != made.is_booked:
        made.is_booked = is_booked
        post(unit, EntryKind.REFUND if is_booked else EntryKind.REVERSAL, made=made, refund=None)
