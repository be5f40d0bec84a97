"""What a customer is owed. A refund is one try at paying; the reference is the debt.

Cases, the journal and every list of who is owed what read `balance_of`.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from refunds.domain.money import Money
from refunds.domain.payment import BasePayment, P, Payment, R, has_paid, is_as_asked
from refunds.domain.rows import Adjustment, ProviderRefund, Refund
from refunds.domain.states import UNRESOLVED, State, Trigger


class AdjustmentKind(StrEnum):
    PAID_ANOTHER_WAY = "paid_another_way"
    WAIVED = "waived"
    RECOVERED = "recovered"
    WRITTEN_OFF = "written_off"


# These two lower what the customer is owed. The others lower what they were overpaid.
SETTLES_DEBT = (AdjustmentKind.PAID_ANOTHER_WAY, AdjustmentKind.WAIVED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Balance:
    """In minor units of one currency."""

    currency: str
    owed: int = 0
    paid: int = 0
    again: int = 0  # The part of `paid` that second refunds under one key made.
    paid_another_way: int = 0
    waived: int = 0
    recovered: int = 0
    written_off: int = 0

    @property
    def settled(self) -> int:
        return self.paid + self.paid_another_way + self.waived

    @property
    def outstanding(self) -> int:
        """Above zero, the customer is owed. Below zero, they were overpaid."""
        return self.owed - self.settled + self.recovered + self.written_off

    @property
    def excess(self) -> int:
        """All that was overpaid, with what has since been recovered or written off."""
        return self.recovered + self.written_off + max(0, -self.outstanding)

    def money(self, minor: int) -> Money:
        return Money(minor, self.currency)


def balance_of(payment: Payment, refund: Refund) -> Balance:
    """The balance of the reference that `refund` is a try at paying."""
    tries = tries_at(payment, refund)
    own = [each for each in tries if not each.rest_of]
    approved = [each for each in own if each.is_owed]
    currency = (approved or own or tries)[-1].currency
    adjusted: Counter[str] = Counter()
    for adjustment in adjustments_of(payment, refund):
        adjusted[adjustment.kind] += adjustment.standing_minor
    paid = again = 0
    for each in tries:
        rows = (row for row in payment.provider_refunds_for(each) if pays(row, each))
        for row in (row for row in rows if row.currency == currency):
            paid += row.amount_minor
            again += 0 if row is payment.proof_of(each) else row.amount_minor
    return Balance(
        currency=currency,
        owed=max((each.amount_minor for each in approved if each.currency == currency), default=0),
        paid=paid,
        again=again,
        **adjusted,
    )


def tries_at(payment: BasePayment[R, P], refund: Refund) -> list[R]:
    """Every generation of a reference, then those of any reference that pays the rest of it."""
    tries = (r for each in payment.with_linked() for r in each.refunds if r.debt == refund.debt)
    return sorted(tries, key=lambda r: (bool(r.rest_of), r.id if r.rest_of else r.generation))


def newest_own_try(payment: BasePayment[R, P], refund: Refund) -> R:
    """Under the debt's own reference, and not one that pays the rest."""
    return [each for each in tries_at(payment, refund) if not each.rest_of][-1]


def adjustments_of(payment: Payment, refund: Refund) -> list[Adjustment]:
    """Waiting, confirmed or dismissed."""
    known = [adjustment for each in payment.with_linked() for adjustment in each.adjustments]
    ids = {each.id for each in tries_at(payment, refund)} if known else ()
    return [each for each in known if each.refund_id in ids]


def pays(row: ProviderRefund, refund: Refund) -> bool:
    return has_paid(row) and is_as_asked(row, refund)


def on_its_way(tries: Iterable[Refund]) -> int:
    """What the desk has sent or will send, and has not yet seen paid."""
    return sum(r.amount_minor for r in tries if r.state == State.APPROVED or r.state in UNRESOLVED)


def is_owed_after(trigger: Trigger, *, is_mistake: bool = False) -> bool:
    """Approval makes a debt, and no failure to pay ends it. Each try answers only for itself.

    A request that the payment could never take is a mistake, and makes none. A refund that the
    provider shows with our key was approved, even if a restored database does not know it.
    """
    makes_none = trigger in (Trigger.REJECTED, Trigger.CANCELLED, Trigger.CHECK_REFUSED)
    return not (makes_none or is_mistake)


def is_refused_as_mistake(payment: Payment, refund: Refund, said: object) -> bool:
    """`said` is the provider's code or reason. It found what the check before sending looks for."""
    return not refund.has_succeeded and said in payment.capabilities.mistake_refusals
