"""What a refund cost beyond its own entry, from the provider's figures and never from a rate.

A refund's own entry takes the customer's amount from the clearing account. These entries make up
the rest, so that clearing holds what left the provider. A converted refund passes through the
exchange account, in at one currency and out at the other, so each entry has a single currency.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from typing import NamedTuple

from refunds.domain.journal import EntryKind, Ledger
from refunds.domain.money import Money

LEDGERS = {
    EntryKind.FEE: Ledger.FEES,
    EntryKind.EXCHANGE: Ledger.EXCHANGE,
    EntryKind.NOT_CLEARED: Ledger.OTHER,
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Movement:
    """A debit or a credit at the provider. Amounts are negative where the money came back."""

    day: date
    money: Money  # The customer's amount.
    settled: Money | None = None  # What the balance lost, with the fee.
    fee: Money | None = None
    is_not_cleared: bool = False  # A credit although the customer has been paid.


class Cost(NamedTuple):
    day: date
    kind: EntryKind
    currency: str


def costs_of(movements: Iterable[Movement]) -> Counter[Cost]:
    """One refund's movements, oldest first. Gives the minor units to take from clearing."""
    costs: Counter[Cost] = Counter()
    uncleared = 0
    for each in movements:
        money, settled, fee = each.money, each.settled, each.fee
        if each.is_not_cleared or (uncleared and money.minor > 0):
            costs[Cost(each.day, EntryKind.NOT_CLEARED, money.currency)] += money.minor
            uncleared += 1 if each.is_not_cleared else -1
        if settled is None:
            continue
        if fee is None:  # With no conversion, only a fee can make the two differ.
            is_converted = settled.currency != money.currency
            fee = Money(0 if is_converted else settled.minor - money.minor, settled.currency)
        costs[Cost(each.day, EntryKind.FEE, fee.currency)] += fee.minor
        for sign, part in ((1, settled), (-1, fee), (-1, money)):
            costs[Cost(each.day, EntryKind.EXCHANGE, part.currency)] += sign * part.minor
    return costs


def fee_as_settled(fee: Money, *, money: Money, settled: Money) -> Money:
    """PayPal converts a refund and its fee as one sum. This is the fee's share, never booked."""
    if fee.currency == settled.currency:
        return fee
    converted = money.minor + fee.minor if fee.currency == money.currency else 0
    share = round(Fraction(settled.minor * fee.minor, converted)) if converted else 0
    return Money(share, settled.currency)


def exchange_loss(held: Mapping[str, int], currency: str) -> Counter[str]:
    """Of what the exchange account holds for a refund in `currency`. A gain is negative.

    While the customer has the money, the rest is its price. Once it is back, the rest is lost.
    """
    return Counter() if held.get(currency) else Counter(held)


def still_to_book(due: Mapping[Cost, int], booked: Mapping[Cost, int]) -> dict[Cost, int]:
    """Entries never change, so a correction or a withdrawal is booked as the difference."""
    gaps = {cost: due.get(cost, 0) - booked.get(cost, 0) for cost in sorted({*due, *booked})}
    return {cost: minor for cost, minor in gaps.items() if minor}


def debit_and_credit(kind: EntryKind, minor: int) -> tuple[Ledger, Ledger]:
    return (LEDGERS[kind], Ledger.CLEARING) if minor > 0 else (Ledger.CLEARING, LEDGERS[kind])
