"""What the journal books: one entry when money leaves, and one when it comes back."""

import hashlib
from datetime import date, datetime, timedelta
from enum import StrEnum

from refunds.domain.evidence import Status
from refunds.domain.outside import is_booked_unasked
from refunds.domain.payment import Payment
from refunds.domain.rows import ProviderRefund
from refunds.domain.states import State


class EntryKind(StrEnum):
    REFUND = "refund"
    REVERSAL = "reversal"


def entry_for_move(*, before: str, after: str) -> EntryKind | None:
    """One of our refunds is in the books exactly while it is `succeeded`."""
    if (before == State.SUCCEEDED) == (after == State.SUCCEEDED):
        return None
    return EntryKind.REFUND if after == State.SUCCEEDED else EntryKind.REVERSAL


def books_as_accepted(payment: Payment, row: ProviderRefund, *, books_begin: datetime) -> bool:
    """A refund that the desk did not ask for is in the books while it is paid.

    People must first accept one that is older than the books, or that carries one of our keys.
    """
    has_left = row.is_live and row.status == Status.SUCCEEDED
    is_booked_as_ours = any(payment.proof_of(refund) is row for refund in payment.refunds)
    counts = row.is_accepted or is_booked_unasked(row, books_begin=books_begin)
    return counts and has_left and not is_booked_as_ours


def debit_and_credit(payment: Payment, kind: EntryKind) -> tuple[str, str]:
    refunds = payment.settings.refunds_account
    clearing = payment.settings.clearing_account or f"{payment.account.name} clearing"
    return (refunds, clearing) if kind == EntryKind.REFUND else (clearing, refunds)


def posting_date(happened_on: date, *, closed_through: date | None) -> date:
    """A closed month never changes, so a late entry goes on the first open day."""
    return max(happened_on, closed_through + timedelta(days=1)) if closed_through else happened_on


def posting_key(subject: str, kind: str, *, earlier: int) -> str:
    """For an outside ledger. Derived, so that a restored database posts nothing twice."""
    digest = hashlib.sha256(f"{subject}\n{kind}\n{earlier}".encode()).hexdigest()
    return f"refund-desk-{digest[:32]}"
