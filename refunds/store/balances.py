"""Keeps each reference's stored balance, and the books, equal to what the domain derives."""

from dataclasses import fields, replace
from datetime import date

from refunds import clock
from refunds.domain import adjustments, balance, debt_entries
from refunds.domain.journal import Entry
from refunds.models import Adjustment, Balance, EntryKind, Refund
from refunds.store import journal
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def review(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """Of the references whose newest generation is on this payment."""
    for name in dict.fromkeys(refund.folded_reference for refund in payment.refunds):
        refund = next(each for each in payment.refunds if each.folded_reference == name)
        family = payment.generations_of(refund)
        if not refund.rest_of and family[-1].payment_id == payment.record.pk:
            _review_one(unit, payment, family)


def _review_one(unit: UnitOfWork, payment: PaymentAggregate, family: list[Refund]) -> None:
    first, newest = family[0], family[-1]
    for adjustment, minor in list(adjustments.undone_by_returns(payment, newest)):
        _undo(unit, payment, adjustment.id, minor)
    for adjustment in adjustments.restored_by_repairs(payment, newest):
        _restore(unit, payment, adjustment.id)
    now = balance.balance_of(payment, newest)
    row = unit.balances.get(newest.folded_reference)
    if row is None:
        names = {"reference": first.reference, "folded_reference": first.folded_reference}
        row = Balance(id=first.pk, account_id=newest.account_id, currency=now.currency, **names)
        unit.balances[row.folded_reference] = unit.add(row)
    if row.needs_opening:
        entries = debt_entries.for_opening(now)
    else:
        entries = debt_entries.for_change(_carry_over(unit, row, newest, now.currency), now)
    for entry in entries:
        post(unit, entry, newest, now.currency)
    if now.outstanding * row.outstanding_minor <= 0:  # It has opened, closed or changed sides.
        since = (newest.approved_at or newest.state_since) if row.needs_opening else unit.now
        row.open_since = since if now.outstanding else None
    figures = {each.name: getattr(now, each.name) for each in fields(now)}
    row.currency = figures.pop("currency")
    for name, minor in figures.items():
        setattr(row, f"{name}_minor", minor)
    row.outstanding_minor, row.needs_opening = now.outstanding, False
    row.account_id, row.payment_id, row.refund_id = newest.account_id, newest.payment_id, newest.pk


def _carry_over(unit: UnitOfWork, row: Balance, newest: Refund, currency: str) -> balance.Balance:
    """What the books show. A corrected account or currency first takes the debt along."""
    booked = row.figures
    if (row.account_id, row.currency) == (newest.account_id, currency):
        return booked
    moved = debt_entries.left_behind(booked)
    for entry in debt_entries.for_change(booked, moved):
        post(unit, entry, newest, row.currency, account=row.account_id)
    return moved


def _adjustment(unit: UnitOfWork, adjustment_id: object) -> Adjustment:
    rows = (each for linked in unit.payments for each in linked.adjustments)
    return next(each for each in rows if each.pk == adjustment_id)


def _undo(unit: UnitOfWork, payment: PaymentAggregate, adjustment_id: object, minor: int) -> None:
    adjustment = _adjustment(unit, adjustment_id)
    adjustment.undone_minor += minor
    refund = unit.refund(adjustment.refund_id)
    after = {"adjustment": adjustment.pk, "kind": adjustment.kind}
    amount = str(replace(adjustment.money, minor=minor))
    unit.audit(refund, "adjustment_undone", after={**after, "amount": amount})
    entry = debt_entries.for_adjustment(adjustment).reversal(EntryKind.ADJUSTMENT_REVERSAL, minor)
    account = payment.account.name
    post(unit, entry, refund, adjustment.currency, account=account, adjustment=adjustment)


def _restore(unit: UnitOfWork, payment: PaymentAggregate, adjustment_id: object) -> None:
    adjustment = _adjustment(unit, adjustment_id)
    adjustment.undone_minor = 0
    refund = unit.refund(adjustment.refund_id)
    after = {"adjustment": adjustment.pk, "kind": adjustment.kind, "amount": str(adjustment.money)}
    unit.audit(refund, "adjustment_restored", after=after)
    entry, account = debt_entries.for_adjustment(adjustment), payment.account.name
    post(unit, entry, refund, adjustment.currency, account=account, adjustment=adjustment)


def post(
    unit: UnitOfWork,
    entry: Entry,
    refund: Refund,
    currency: str,
    *,
    account: str = "",
    adjustment: Adjustment | None = None,
    happened_on: date | None = None,
) -> None:
    """No outside ledger gets a copy: it takes only refunds and their reversals."""
    journal.add_entry(
        unit,
        entry,
        account=account or refund.account_id,
        currency=currency,
        happened_on=happened_on or clock.local_date(unit.now),
        refund_id=refund.pk,
        adjustment_id=adjustment.pk if adjustment else None,
    )
