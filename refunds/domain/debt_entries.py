"""The journal entries that keep the payable and the receivable equal to a balance.

Whatever pays a debt is set against the payable. What goes beyond the debt then moves to the
receivable, so the payable is what customers are owed and the receivable what they were overpaid.
"""

from collections.abc import Iterator
from dataclasses import replace

from refunds.domain.adjustments import Method
from refunds.domain.balance import AdjustmentKind, Balance
from refunds.domain.journal import Entry, EntryKind, Ledger
from refunds.domain.rows import Adjustment


def for_adjustment(adjustment: Adjustment) -> Entry:
    # An outside refund has its own entry, which charged it to refunds. No more money moves.
    moves_none = adjustment.method in ("", Method.OUTSIDE_REFUND)
    means = Ledger.REFUNDS if moves_none else Ledger(adjustment.method)
    debit, credit = {
        AdjustmentKind.PAID_ANOTHER_WAY: (Ledger.PAYABLE, means),
        AdjustmentKind.WAIVED: (Ledger.PAYABLE, Ledger.REFUNDS),
        AdjustmentKind.RECOVERED: (means, Ledger.RECEIVABLE),
        AdjustmentKind.WRITTEN_OFF: (Ledger.WRITE_OFF, Ledger.RECEIVABLE),
    }[AdjustmentKind(adjustment.kind)]
    return Entry(EntryKind(adjustment.kind), debit, credit, adjustment.amount_minor)


def for_change(before: Balance, after: Balance) -> Iterator[Entry]:
    """What no refund's or adjustment's own entry covers."""
    for kind, debit, credit, minor in (
        (EntryKind.DEBT, Ledger.REFUNDS, Ledger.PAYABLE, after.owed - before.owed),
        # A second refund under one key was charged to refunds, as any that nobody asked for is.
        (EntryKind.PAID_AGAIN, Ledger.PAYABLE, Ledger.REFUNDS, after.again - before.again),
        (EntryKind.OVERPAYMENT, Ledger.RECEIVABLE, Ledger.PAYABLE, after.excess - before.excess),
    ):
        entry = Entry(kind, debit, credit, minor)
        if minor:
            yield entry if minor > 0 else entry.reversal(EntryKind(f"{kind}_reversal"), -minor)


def left_behind(balance: Balance) -> Balance:
    """What stays in the old books when a correction takes the debt to another account."""
    return replace(balance, owed=balance.owed - max(0, balance.outstanding))


def for_opening(balance: Balance) -> Iterator[Entry]:
    """Brings into the books a balance that they did not show."""
    if balance.outstanding > 0:
        yield Entry(EntryKind.OPENING, Ledger.REFUNDS, Ledger.PAYABLE, balance.outstanding)
    elif balance.outstanding < 0:
        yield Entry(EntryKind.OPENING, Ledger.RECEIVABLE, Ledger.REFUNDS, -balance.outstanding)
