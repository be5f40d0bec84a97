"""A reference's balance as its pages show it: the figures, the adjustments and the steps."""

from dataclasses import dataclass
from typing import cast

from django.db.models import prefetch_related_objects
from django.urls import reverse

from refunds.domain import adjustments, decisions, replacing, rights
from refunds.domain.balance import (
    SETTLES_DEBT,
    AdjustmentKind,
    adjustments_of,
    balance_of,
    newest_own_try,
    tries_at,
)
from refunds.domain.money import Money
from refunds.domain.states import spoken
from refunds.models import Adjustment, Refund, User
from refunds.store.payment_aggregate import PaymentAggregate

BUTTONS: dict[str, str] = {
    AdjustmentKind.PAID_ANOTHER_WAY: "Paid another way",
    AdjustmentKind.WAIVED: "Waive",
    AdjustmentKind.RECOVERED: "Recovered",
    AdjustmentKind.WRITTEN_OFF: "Write off",
}


@dataclass(frozen=True, slots=True)
class Link:
    label: str
    url: str


@dataclass(frozen=True, slots=True)
class AdjustmentCard:
    adjustment: Adjustment
    effect: str  # What confirming it does.
    why_not: str | None  # Why it cannot be confirmed now.


@dataclass(frozen=True, slots=True)
class BalanceView:
    owed: Money
    paid: Money
    adjusted: list[tuple[str, Money]]
    outstanding: Money  # Below zero, the customer was overpaid.
    size: Money  # The same, with no sign.
    linked: list[Refund]  # Tries at the same debt under another reference.
    steps: list[Link]
    why_no_steps: str | None
    cards: list[AdjustmentCard]


def view_of(payment: PaymentAggregate, refund: Refund, user: User) -> BalanceView:
    balance, tries = balance_of(payment, refund), tries_at(payment, refund)
    cards = _cards(payment, refund)
    kinds = kinds_for(balance.outstanding)
    why_not = adjustments.why_not_adjustable(payment, refund, kinds[0]) if kinds else None
    if why := why_not or (kinds and _why_all_waits(cards, balance.outstanding)):
        steps, why_not = [], why
    else:
        may_pay = not why_no_rest(payment, refund, user)
        steps = steps_for(refund, balance.outstanding, user, may_pay_rest=may_pay)
    return BalanceView(
        owed=balance.money(balance.owed),
        paid=balance.money(balance.paid),
        adjusted=[
            (spoken(kind).capitalize(), balance.money(minor))
            for kind in AdjustmentKind
            if (minor := getattr(balance, kind))
        ],
        outstanding=balance.money(balance.outstanding),
        size=balance.money(abs(balance.outstanding)),
        linked=[each for each in tries if each.folded_reference != refund.folded_reference],
        steps=steps,
        why_no_steps=why_not if rights.RECORD_ADJUSTMENT.allows(user) else None,
        cards=cards,
    )


def kinds_for(outstanding: int) -> list[AdjustmentKind]:
    is_owed = outstanding > 0
    return [kind for kind in AdjustmentKind if outstanding and (kind in SETTLES_DEBT) == is_owed]


def steps_for(refund: Refund, outstanding: int, user: User, *, may_pay_rest: bool) -> list[Link]:
    steps = [Link("Pay the rest", reverse("admin:pay_rest", args=[refund.pk]))] * may_pay_rest
    if rights.RECORD_ADJUSTMENT.allows(user):
        steps += [
            Link(BUTTONS[kind], reverse("admin:adjust", args=[refund.pk, kind.value]))
            for kind in kinds_for(outstanding)
        ]
    return steps


def why_no_rest(payment: PaymentAggregate, refund: Refund, user: User) -> str | None:
    paid = newest_own_try(payment, refund)
    refusal = rights.REPLACE.why_not(user) or decisions.why_not_replacer(payment, paid, user)
    return replacing.why_no_rest(payment, paid) or (refusal.message if refusal else None)


def adjustments_on(payment: PaymentAggregate, refund: Refund) -> list[Adjustment]:
    """Oldest first."""
    known = cast("list[Adjustment]", adjustments_of(payment, refund))
    return sorted(known, key=lambda row: row.pk)


def _why_all_waits(cards: list[AdjustmentCard], outstanding: int) -> str | None:
    waiting = sum(card.adjustment.amount_minor for card in cards if card.adjustment.is_waiting)
    return "An adjustment is waiting for a second person." if waiting >= abs(outstanding) else None


def _cards(payment: PaymentAggregate, refund: Refund) -> list[AdjustmentCard]:
    """Newest first."""
    rows = adjustments_on(payment, refund)[::-1]
    prefetch_related_objects(rows, "recorded_by", "confirmed_by")
    return [
        AdjustmentCard(
            row,
            _effect(payment, refund, row),
            adjustments.why_not_possible(payment, refund, row),
        )
        for row in rows
    ]


def _effect(payment: PaymentAggregate, refund: Refund, row: Adjustment) -> str:
    balance, settles = balance_of(payment, refund), row.kind in SETTLES_DEBT
    left = balance.money(abs(balance.outstanding) - row.amount_minor)
    effect = f"{row.money} counts as {spoken(row.kind)}, which cannot be undone. "
    effect += f"{left if left.minor else 'Nothing'} is then {'owed' if settles else 'overpaid'}."
    if adjustments.cancelled_by(payment, refund, row.kind):
        effect += " The refund that has not been sent is cancelled."
    return effect
