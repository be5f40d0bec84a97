"""When two people may settle a balance outside the provider, and what that rules out."""

from collections.abc import Iterator
from datetime import date, timedelta
from enum import StrEnum

from refunds.domain import repairs
from refunds.domain.balance import (
    SETTLES_DEBT,
    AdjustmentKind,
    adjustments_of,
    balance_of,
    on_its_way,
    tries_at,
)
from refunds.domain.cases import STILL_OWED, CaseKind, Resolution
from refunds.domain.errors import InvalidInput
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.domain.payment import BasePayment, P, Payment, R, has_paid
from refunds.domain.rows import Adjustment, ProviderRefund, Refund
from refunds.domain.states import UNRESOLVED, UNSENT, State, spoken


class Method(StrEnum):
    BANK_TRANSFER = "bank_transfer"
    STORE_CREDIT = "store_credit"
    OUTSIDE_REFUND = "outside_refund"
    OTHER = "other"


LONGEST_BEFORE_REQUEST = timedelta(days=300)
MOVES_MONEY = (AdjustmentKind.PAID_ANOTHER_WAY, AdjustmentKind.RECOVERED)
KIND_OF_CLOSING: dict[str, AdjustmentKind] = {
    Resolution.PAID_ANOTHER_WAY: AdjustmentKind.PAID_ANOTHER_WAY,
    Resolution.NOT_OWED: AdjustmentKind.WAIVED,
}


def require_terms(kind: str, method: str, external_reference: str) -> None:
    if kind not in list(AdjustmentKind):
        message = f"The kind must be one of {', '.join(AdjustmentKind)}."
        raise InvalidInput("invalid", message, field="kind")
    if kind not in MOVES_MONEY:
        if method:
            message = f"An amount that is {spoken(kind)} has no method: no money moves."
            raise InvalidInput("invalid", message, field="method")
    elif method not in list(Method):
        message = f"Say how the money moved. The method must be one of {', '.join(Method)}."
        raise InvalidInput("invalid", message, field="method")
    elif method == Method.OUTSIDE_REFUND and kind == AdjustmentKind.RECOVERED:
        raise InvalidInput("invalid", "A refund cannot recover money.", field="method")
    elif method == Method.OUTSIDE_REFUND and not external_reference:
        message = "Give the provider's id of the outside refund as the external reference."
        raise InvalidInput("required", message, field="external_reference")


def require_date(day: date, *, today: date, requested_on: date) -> None:
    """It dates a journal entry, which cannot be changed. So a mistyped year must not pass."""
    if day > today:
        raise InvalidInput("invalid", f"The date {day} is in the future.", field="date")
    if requested_on - day > LONGEST_BEFORE_REQUEST:
        message = (
            f"The date {day} is more than {LONGEST_BEFORE_REQUEST.days} days before the refund "
            f"was requested, on {requested_on}. Check the year."
        )
        raise InvalidInput("invalid", message, field="date")


def why_not_adjustable(
    payment: Payment, refund: Refund, kind: str, money: Money | None = None
) -> str | None:
    """With no amount, it says whether any would do."""
    balance = balance_of(payment, refund)
    if kind in SETTLES_DEBT:
        if why := why_money_may_move(payment, refund):
            return why
        most, what = balance.outstanding, "outstanding"
    else:
        most, what = -balance.outstanding, "overpaid"
    if most <= 0:
        return f"Nothing is {what} on {refund.reference}."
    if money and (money.minor > most or money.currency != balance.currency):
        return f"Only {balance.money(most)} is {what} on {refund.reference}."
    return None


def why_not_possible(payment: Payment, refund: Refund, adjustment: Adjustment) -> str | None:
    """Asked when it is recorded, and again when it is confirmed."""
    if why := why_not_adjustable(payment, refund, adjustment.kind, adjustment.money):
        return why
    for each in payment.with_linked():
        for row in each.provider_refunds:
            if row.id == adjustment.provider_refund_id:
                return why_not_applicable(each, row, adjustment.money)
    return None


def cancelled_by(payment: BasePayment[R, P], refund: Refund, kind: str) -> list[R]:
    """Settling any part of a debt cancels its unsent tries, which could now pay too much."""
    tries = tries_at(payment, refund) if kind in SETTLES_DEBT else []
    return [each for each in tries if each.state in UNSENT]


def owed_after_all(payment: BasePayment[R, P], refund: Refund, kind: str) -> R | None:
    """The failed try that was a mistake and made no debt, where people say that one was paid."""
    if kind not in MOVES_MONEY or balance_of(payment, refund).owed:
        return None
    return [each for each in tries_at(payment, refund) if each.state == State.FAILED][-1]


def repeats(new: Adjustment, known: Adjustment) -> bool:
    """The same terms again, while they wait, or under a reference that names one transfer."""
    stands = known.is_waiting or bool(known.standing_minor and known.external_reference)
    terms = {(a.kind, a.money, a.method, a.external_reference) for a in (new, known)}
    return stands and len(terms) == 1


def why_waiting_ones_cover_it(payment: Payment, refund: Refund, new: Adjustment) -> str | None:
    balance, settles = balance_of(payment, refund), new.kind in SETTLES_DEBT
    waiting = sum(
        each.amount_minor
        for each in adjustments_of(payment, refund)
        if each.is_waiting and (each.kind in SETTLES_DEBT) == settles
    )
    if waiting + new.amount_minor <= abs(balance.outstanding):
        return None
    return f"Adjustments of {balance.money(waiting)} are waiting. Confirm or dismiss them first."


def why_money_may_move(payment: Payment, refund: Refund) -> str | None:
    """Why the provider may yet pay this debt, or have paid more of it than the balance shows."""
    tries = tries_at(payment, refund)
    for each in tries:
        if each.state in UNRESOLVED:
            return f"A try at this refund is {spoken(each.state)}, so the customer may yet get it."
        if why := repairs.why_wait(payment, each):
            return why
        for row in payment.provider_refunds_for(each):
            if row.is_live and row.status == Status.PENDING:
                return f"{row.provider_id} is pending, so the customer may yet get it."
    ids = {each.id for each in tries}
    for case in payment.cases:
        if case.kind == CaseKind.MISMATCH and case.is_open and case.refund_id in ids:
            return "Close its mismatch case first: what was paid is in question."
    return None


def why_not_applicable(payment: Payment, row: ProviderRefund, money: Money) -> str | None:
    """An outside refund settles one reference, up to its own amount."""
    if row.refund_id:
        return f"{row.provider_id} is one of the desk's own refunds."
    if not has_paid(row):
        return f"{row.provider_id} has not succeeded."
    if row.currency != money.currency or row.amount_minor < money.minor:
        return f"{row.provider_id} is for {row.money}, so it cannot settle {money}."
    if any(a.provider_refund_id == row.id and a.standing_minor for a in payment.adjustments):
        return f"{row.provider_id} has been applied to a reference already."
    return None


def settled_by(payment: Payment, row: ProviderRefund) -> Iterator[tuple[Refund, Money]]:
    """The newest try of each reference that this outside refund could settle, and by how much."""
    newest = {each.debt: each for each in payment.refunds if not each.rest_of}
    for refund in newest.values():
        balance = balance_of(payment, refund)
        if why_not_adjustable(payment, refund, AdjustmentKind.PAID_ANOTHER_WAY) is None:
            money = balance.money(min(balance.outstanding, row.amount_minor))
            if why_not_applicable(payment, row, money) is None:
                yield refund, money


def why_not_closable(payment: Payment, refund: Refund) -> str | None:
    """A closing settles all that is outstanding, which leaves no room for one that waits."""
    if why := _why_one_waits(payment, refund):
        return f"{why} Confirm or dismiss it first."
    return why_money_may_move(payment, refund)


def _why_one_waits(payment: Payment, refund: Refund) -> str | None:
    for each in adjustments_of(payment, refund):
        if each.is_waiting and each.kind in SETTLES_DEBT:
            return f"An adjustment is waiting: {each.money} {spoken(each.kind)}."
    return None


def why_waiting(payment: Payment, refund: Refund) -> str | None:
    """Somebody says that the debt is settled, and a second person has yet to answer."""
    if why := _why_one_waits(payment, refund):
        return why
    for case in (case for each in payment.with_linked() for case in each.cases):
        is_proposed = case.kind in STILL_OWED and case.is_open and case.closed_by_id
        if is_proposed and (owed := payment.refund_of(case)) and owed.debt == refund.debt:
            return f"A proposal to close its case as {spoken(case.resolution)} is waiting."
    return None


def why_held(payment: Payment, refund: Refund) -> str | None:
    """Why sending this try could pay more than is owed."""
    if why := why_waiting(payment, refund):
        return why
    # With neither, only another generation can have paid, and that is a concern of its own.
    if adjustments_of(payment, refund) or any(each.rest_of for each in payment.refunds):
        return why_more_than_owed(payment, refund, refund.money)
    return None


def why_more_than_owed(
    payment: Payment, refund: Refund, money: Money, *, is_new: bool = False
) -> str | None:
    """Once part of a debt is settled or on its way, no try may be for more than the rest.

    `is_new`: `money` is for a try that would follow `refund`, and not for `refund` itself.
    """
    balance, left = balance_of(payment, refund), _left_to_pay(payment, refund, is_new=is_new)
    if left is None or (money.currency == balance.currency and money.minor <= left):
        return None
    rest = f"only {balance.money(left)}" if left else "nothing"
    return f"Of the {balance.money(balance.owed)} that was owed, {rest} is left to pay."


def left_of(payment: Payment, refund: Refund) -> Money:
    """What a replacement is for, unless its requester says."""
    left = _left_to_pay(payment, refund, is_new=True)
    if left and left < refund.amount_minor:
        return balance_of(payment, refund).money(left)
    return refund.money


def _left_to_pay(payment: Payment, refund: Refund, *, is_new: bool) -> int | None:
    """None while nothing is settled and no rest may yet be paid: a try may then raise the debt."""
    balance = balance_of(payment, refund)
    others = [each for each in tries_at(payment, refund) if is_new or each is not refund]
    linked = [each for each in others if each.folded_reference != refund.folded_reference]
    awaited = sum(row.amount_minor for each in linked for row in repairs.awaited_by(payment, each))
    if not (balance.settled or refund.rest_of or awaited or on_its_way(linked)):
        return None
    return max(0, balance.outstanding - on_its_way(others) - awaited)


def undone_by_returns(payment: Payment, refund: Refund) -> Iterator[tuple[Adjustment, int]]:
    """Each adjustment that rested on a refund which has come back, and how much of it falls."""
    standing = [each for each in adjustments_of(payment, refund) if each.standing_minor]
    if not standing:
        return
    outstanding = balance_of(payment, refund).outstanding
    rows = (row for each in payment.with_linked() for row in each.provider_refunds)
    outside = {row.id for row in rows if has_paid(row) and not row.refund_id}
    for each in standing:
        if each.provider_refund_id and each.provider_refund_id not in outside:
            outstanding += each.standing_minor
            yield each, each.standing_minor
    for each in reversed(standing):
        if each.kind == AdjustmentKind.WRITTEN_OFF and outstanding > 0:
            minor = min(each.standing_minor, outstanding)
            outstanding -= minor
            yield each, minor


def restored_by_repairs(payment: Payment, refund: Refund) -> list[Adjustment]:
    """Each adjustment that fell with its outside refund, which has now been paid after all."""
    fallen = {
        each.provider_refund_id: each
        for each in adjustments_of(payment, refund)
        if each.provider_refund_id and each.undone_minor
    }
    return [
        fallen[row.id]
        for each in payment.with_linked()
        for row in each.provider_refunds
        if row.id in fallen and why_not_applicable(each, row, fallen[row.id].money) is None
    ]


def customer_text(adjustment: Adjustment) -> str:
    """What to tell the customer of a confirmed adjustment."""
    money, day = adjustment.money, f"{adjustment.date:%-d %B %Y}"
    if adjustment.kind == AdjustmentKind.WAIVED:
        return f"{money} of this refund will not be paid."
    if adjustment.kind == AdjustmentKind.WRITTEN_OFF:
        return f"We refunded you {money} too much. You do not need to pay it back."
    if adjustment.kind == AdjustmentKind.RECOVERED:
        return f"We had refunded you too much, and received {money} back on {day}."
    how = _HOW.get(adjustment.method, "another way")
    trace = adjustment.external_reference if adjustment.method == Method.BANK_TRANSFER else ""
    return f"We paid you {money} {how} on {day}." + (f" Its reference is {trace}." if trace else "")


_HOW: dict[str, str] = {
    Method.BANK_TRANSFER: "by bank transfer",
    Method.STORE_CREDIT: "as store credit",
    Method.OUTSIDE_REFUND: "as a separate refund",
}
