"""When a further try may be requested, as a replacement or for the rest, and who must approve."""

from collections.abc import Sequence
from uuid import UUID

from refunds.domain import adjustments, approval, decisions, restores
from refunds.domain.balance import balance_of, tries_at
from refunds.domain.errors import Conflict, DeskError
from refunds.domain.intent import Intent
from refunds.domain.payment import Payment
from refunds.domain.rights import Actor
from refunds.domain.rows import Refund
from refunds.domain.states import REPLACEABLE, UNSENT, spoken


def refusal_of(
    payment: Payment, old: Refund, intent: Intent, actor: Actor, *, payment_pk: UUID | None
) -> DeskError | None:
    """`payment` is that of `old`. `payment_pk` is the one that the intent names, if it is known."""
    if refusal := decisions.why_not_replacer(payment, old, actor):
        return refusal
    if why := decisions.why_not_replaceable(payment, old):
        return Conflict("not_replaceable", why)
    balance = balance_of(payment, old)
    if balance.owed and intent.money.currency != balance.currency:
        message = (
            f"The debt on {old.reference} is {balance.money(balance.owed)}, so its replacement "
            f"must be in {balance.currency}. To pay in {intent.money.currency}, waive what is "
            "outstanding and request a refund under a new reference."
        )
        return Conflict("not_correctable", message, field="currency")
    if why := adjustments.why_more_than_owed(payment, old, intent.money, is_new=True):
        return Conflict("more_than_owed", why, field="amount")
    if payment_pk != old.payment_id and old.rest_of:
        return Conflict("not_correctable", "It pays the rest of a refund, so it keeps its payment.")
    if payment_pk != old.payment_id and (why := decisions.why_not_correctable(payment, old)):
        return Conflict("not_correctable", why)
    return None


def approvals_for_replacement(payment: Payment, old: Refund, *, is_corrected: bool = False) -> int:
    """The least that it needs. `is_corrected`: it names another payment, which takes a person."""
    least = approval.approvals_to_replace(payment.generations_of(old))
    if decisions.lacks_approvals(old):
        least = max(least, approval.approvals_needed(payment, old))
    return max(least, 1) if is_corrected else least


def why_no_rest(payment: Payment, refund: Refund) -> str | None:
    """A reference is paid at most once, so the rest of it takes a linked reference."""
    balance, tries = balance_of(payment, refund), tries_at(payment, refund)
    if balance.outstanding <= 0:
        return f"Nothing is outstanding on {refund.reference}."
    if not balance.paid:
        return "The provider has paid no part of it. Replace the refund instead."
    if unsent := next((each for each in tries if each.state in UNSENT), None):
        return f"{unsent.reference} is {spoken(unsent.state)} already."
    return (
        adjustments.why_money_may_move(payment, refund)
        or adjustments.why_waiting(payment, refund)
        or restores.why_held(payment, refund)
    )


def approvals_for_rest(payment: Payment, refund: Refund) -> int:
    """The least that it needs, which is always a person."""
    return max(1, approval.approvals_to_replace(tries_at(payment, refund)))


def is_retried_by_a_file(family: Sequence[Refund]) -> bool:
    """A file replaces what came from a file and came to nothing. It leaves other requests alone."""
    return all(r.state in REPLACEABLE for r in family) and any(r.batch_id for r in family)


def why_row_is_left(
    payment: Payment, old: Refund, intent: Intent, actor: Actor, *, payment_pk: UUID | None
) -> str | None:
    """For such a row. None if it replaces `old`.

    One that cannot is left as it is if it only repeats a request, and otherwise refused.
    """
    if (refusal := refusal_of(payment, old, intent, actor, payment_pk=payment_pk)) is None:
        return None
    try:
        decisions.require_same_request(intent, payment.generations_of(old), payment_pk=payment_pk)
    except Conflict:
        raise refusal from None
    return refusal.message
