"""What the journal books: one entry when money leaves, and one when it comes back."""

import hashlib
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from refunds.domain.balance import pays
from refunds.domain.outside import is_booked_unasked, may_be_ours
from refunds.domain.payment import Payment, has_paid
from refunds.domain.rows import AccountSettings, ProviderRefund
from refunds.domain.states import State


class EntryKind(StrEnum):
    REFUND = "refund"
    REVERSAL = "reversal"
    # The rest follow a balance: see `debt_entries`.
    DEBT = "debt"
    DEBT_REVERSAL = "debt_reversal"
    PAID_AGAIN = "paid_again"
    PAID_AGAIN_REVERSAL = "paid_again_reversal"
    OVERPAYMENT = "overpayment"
    OVERPAYMENT_REVERSAL = "overpayment_reversal"
    PAID_ANOTHER_WAY = "paid_another_way"
    WAIVED = "waived"
    RECOVERED = "recovered"
    WRITTEN_OFF = "written_off"
    ADJUSTMENT_REVERSAL = "adjustment_reversal"
    OPENING = "opening"
    # These follow the provider's own figures, and go either way: see `costs`.
    FEE = "fee"
    EXCHANGE = "exchange"
    NOT_CLEARED = "not_cleared"


AT_PROVIDER = (EntryKind.REFUND, EntryKind.REVERSAL)


class Ledger(StrEnum):
    """The accounts of the books. The config gives each its name."""

    REFUNDS = "refunds"
    CLEARING = "clearing"
    PAYABLE = "payable"
    RECEIVABLE = "receivable"
    WRITE_OFF = "write_off"
    FEES = "fees"
    EXCHANGE = "exchange"
    BANK_TRANSFER = "bank_transfer"
    STORE_CREDIT = "store_credit"
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Entry:
    kind: EntryKind
    debit: Ledger
    credit: Ledger
    minor: int

    def reversal(self, kind: EntryKind, minor: int) -> "Entry":
        return Entry(kind, self.credit, self.debit, minor)


def account_name(ledger: Ledger, settings: AccountSettings, account: str) -> str:
    return {
        Ledger.REFUNDS: settings.refunds_account,
        Ledger.CLEARING: settings.clearing_account or f"{account} clearing",
        Ledger.PAYABLE: settings.payable_account,
        Ledger.RECEIVABLE: settings.receivable_account,
        Ledger.WRITE_OFF: settings.write_off_account,
        Ledger.FEES: settings.fees_account,
        Ledger.EXCHANGE: settings.exchange_account,
        Ledger.BANK_TRANSFER: settings.method_accounts.bank_transfer,
        Ledger.STORE_CREDIT: settings.method_accounts.store_credit,
        Ledger.OTHER: settings.method_accounts.other,
    }[ledger]


def entry_for_move(*, before: str, after: str) -> EntryKind | None:
    """One of our refunds is in the books exactly while it is `succeeded`."""
    if (before == State.SUCCEEDED) == (after == State.SUCCEEDED):
        return None
    return EntryKind.REFUND if after == State.SUCCEEDED else EntryKind.REVERSAL


def books_as_accepted(payment: Payment, row: ProviderRefund, *, books_begin: datetime) -> bool:
    """A refund that the desk did not ask for is in the books while it is paid.

    People must first accept one that is older than the books, or that has our key and other terms.
    """
    is_booked_as_ours = any(payment.proof_of(refund) is row for refund in payment.refunds)
    is_unasked = is_booked_unasked(row, books_begin=books_begin) and not may_be_ours(payment, row)
    counts = row.is_accepted or is_unasked
    counts |= any(row.refund_id == each.id and pays(row, each) for each in payment.refunds)
    return counts and has_paid(row) and not is_booked_as_ours


def debit_and_credit(kind: EntryKind, *, pays_debt: bool) -> tuple[Ledger, Ledger]:
    """Approval charged one of our refunds already, so paying it only lowers the payable."""
    charged = Ledger.PAYABLE if pays_debt else Ledger.REFUNDS
    return (charged, Ledger.CLEARING) if kind == EntryKind.REFUND else (Ledger.CLEARING, charged)


def posting_date(happened_on: date, *, closed_through: date | None) -> date:
    """A closed month never changes, so a late entry goes on the first open day."""
    return max(happened_on, closed_through + timedelta(days=1)) if closed_through else happened_on


def posting_key(subject: str, kind: str, *, earlier: int) -> str:
    """For an outside ledger. Derived, so that a restored database posts nothing twice."""
    digest = hashlib.sha256(f"{subject}\n{kind}\n{earlier}".encode()).hexdigest()
    return f"refund-desk-{digest[:32]}"
