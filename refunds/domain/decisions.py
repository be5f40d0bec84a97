"""Why a person may not approve, release, cancel or replace a refund. None means that they may."""

from collections.abc import Sequence
from uuid import UUID

from refunds.domain import adjustments, concerns, refusals, repairs, restores, rights
from refunds.domain.balance import balance_of
from refunds.domain.cases import STILL_OWED
from refunds.domain.concerns import Concern
from refunds.domain.errors import Conflict, NotAllowed
from refunds.domain.intent import Intent
from refunds.domain.payment import Payment
from refunds.domain.rights import Actor
from refunds.domain.rows import Refund
from refunds.domain.states import REPLACEABLE, State, spoken, stands


def requesters_of(payment: Payment, refund: Refund) -> set[int | None]:
    """Of every generation, so that cancelling and replacing makes nobody their own approver."""
    family = payment.generations_of(refund)
    return {person for each in family for person in (each.requested_by_id, each.on_behalf_of_id)}


def why_not_approver(payment: Payment, refund: Refund, actor: Actor) -> NotAllowed | None:
    # By address too, since its owner may have become a user after the request.
    addresses = {each.on_behalf_of_email for each in payment.generations_of(refund)} - {""}
    if actor.pk not in requesters_of(payment, refund) and actor.email.lower() not in addresses:
        return None
    message = "You cannot approve a refund that was requested by you or for you."
    return NotAllowed("own_request", message)


def require_batch_approver(actor: Actor, requester: int) -> None:
    if not is_second_person(actor, requester):
        raise NotAllowed("own_request", "You cannot approve a batch that you requested.")


def is_second_person(actor: Actor, first: int | None) -> bool:
    """For all that takes two people, such as ending a restore's wait. `first` has proposed it."""
    return first is not None and first != actor.pk


def require_second_person(actor: Actor, first: int, what: str) -> None:
    if not is_second_person(actor, first):
        raise NotAllowed("own_finding", f"Another person must confirm your {what}.")


def why_not_canceller(payment: Payment, refund: Refund, actor: Actor) -> NotAllowed | None:
    return rights.CANCEL.why_not_theirs(actor, requesters_of(payment, refund), "cancel")


def why_not_replacer(payment: Payment, refund: Refund, actor: Actor) -> NotAllowed | None:
    return rights.REPLACE.why_not_theirs(actor, requesters_of(payment, refund), "replace")


def lacks_approvals(refund: Refund) -> bool:
    """An approved refund can too, when the payment's other refunds have raised its tier."""
    has_risen = f"{Concern.MORE_APPROVERS}:" in refund.concerns
    return has_risen or refund.state == State.AWAITING_APPROVAL


def why_not_releasable(refund: Refund) -> str | None:
    for token, sentence in refund.concerns.items():
        if token.startswith(concerns.NEVER_RELEASED):
            return f"It cannot be released. {sentence}"
    return None


def why_release_adds_nothing(
    refund: Refund, actor: Actor, *, adds_approval: bool
) -> NotAllowed | None:
    """`adds_approval`: the refund lacks approvals, and this person has not given one."""
    tokens = concerns.unaccepted(refund, refund.concerns)
    if refund.restore_hold or adds_approval or not tokens:
        return None
    acceptable = (token for token in tokens if token.startswith(concerns.ACCEPTED_BY_RELEASING))
    if any(str(actor.pk) not in refund.accepted_by.get(token, ()) for token in acceptable):
        return None
    return NotAllowed("already_approved", "It needs an approver other than you.")


def why_not_replaceable(payment: Payment, refund: Refund) -> str | None:
    family = payment.generations_of(refund)
    if refund.state not in REPLACEABLE:
        return f"A refund that {stands(refund.state)} cannot be replaced."
    if family[-1].id != refund.id:
        return "It has been replaced already."
    for other in family:
        if other.state not in REPLACEABLE:
            return f"An earlier try at this refund {stands(other.state)}."
        if doubt := refusals.why_failure_is_doubted(payment, other):
            return f"Confirm or dismiss this first. {doubt}"
    if why := adjustments.why_waiting(payment, refund):
        return why
    balance = balance_of(payment, refund)
    if balance.outstanding <= 0:
        for case in payment.cases_of(refund):
            if case.kind in STILL_OWED and case.was_closed_by_hand:
                return f"Its case was closed as {spoken(case.resolution)}."
        if balance.settled:
            return f"Nothing is outstanding on {refund.reference}."
    return repairs.why_wait(payment, refund) or restores.why_held(payment, refund)


def why_not_correctable(payment: Payment, refund: Refund) -> str | None:
    """Why its replacement may not name another payment or account.

    Each payment has its own limit and its own lookup, so no doubt may stay behind on the old one.
    """
    for each in payment.generations_of(refund):
        # Only an attempt that may have had an effect starts a quiet period.
        if each.quiet_since or payment.provider_refunds_for(each):
            return (
                f"Try {each.generation} was not definitely refused, "
                "so the payment and account can no longer change."
            )
    return None


def is_mistake(payment: Payment, refund: Refund) -> bool:
    """It ended on a payment that could never take it, so the same request would only fail again."""
    if refund.state == State.FAILED and not balance_of(payment, refund).owed:
        return True
    is_correctable = refund.state in REPLACEABLE and not why_not_correctable(payment, refund)
    return is_correctable and concerns.why_it_cannot_fit(payment, refund) is not None


def require_same_request(
    intent: Intent, family: Sequence[Refund], *, payment_pk: UUID | None = None
) -> None:
    """`family` is every generation of the intent's reference. The intent may repeat any."""
    newest = family[-1]
    in_account = [each for each in family if each.account_id == intent.account]
    alike = [
        each
        for each in in_account
        if each.payment_reference == intent.payment or each.payment_id == payment_pk
    ]
    if not in_account:
        difference = f"the account {newest.account_id}"
    elif not alike:
        difference = f"the payment {in_account[-1].payment_reference}"
    elif all(each.money != intent.money for each in alike):
        difference = f"the amount {alike[-1].money.decimal} {alike[-1].currency}"
    elif all(each.provider_options != intent.provider_options for each in alike):
        difference = "other provider options"
    else:
        return
    message = f"The reference {family[0].reference!r} is taken by a refund with {difference}."
    if newest.state in REPLACEABLE:
        message += " To correct that refund, replace it."
    raise Conflict("reference_taken", message, field="reference")
