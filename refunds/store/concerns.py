"""What an approver must know about a refund. One that no approver accepted holds it back."""

from collections.abc import Iterator
from enum import StrEnum
from itertools import islice

from refunds import configuration
from refunds.config.approval import Tier
from refunds.domain import approval, customers
from refunds.domain.cases import CaseKind
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.states import IN_DOUBT, REPLACEABLE, UNSENT, State
from refunds.models import Refund
from refunds.store import refusals
from refunds.store.payment_aggregate import PaymentAggregate, is_as_asked
from refunds.store.unit_of_work import UnitOfWork


class Concern(StrEnum):
    """A concern's token is one of these, a colon, and what it is about."""

    RESTORE = "restore"
    OTHER_GENERATION = "other_generation"
    MISMATCH = "mismatch"
    CHOICE = "choice"
    DISPUTE = "dispute"
    OUTSIDE_REFUND = "outside_refund"
    LOOK_ALIKE = "look_alike"
    ALSO_WAITING = "also_waiting"
    REFUSED = "refused"
    OTHER_CUSTOMER = "other_customer"
    MORE_APPROVERS = "more_approvers"
    DOES_NOT_FIT = "does_not_fit"
    TOO_MUCH_TOGETHER = "too_much_together"


MAX_LOOK_ALIKES = 3
NEVER_RELEASED = (Concern.OTHER_GENERATION, Concern.MISMATCH, Concern.CHOICE)
NEVER_AUTOMATIC = (*NEVER_RELEASED, Concern.REFUSED, Concern.OTHER_CUSTOMER, Concern.DOES_NOT_FIT)
ACCEPTED_BY_APPROVING = (
    Concern.OUTSIDE_REFUND,
    Concern.LOOK_ALIKE,
    Concern.ALSO_WAITING,
    Concern.REFUSED,
    Concern.OTHER_CUSTOMER,
)
ACCEPTED_BY_RELEASING = (*ACCEPTED_BY_APPROVING, Concern.DISPUTE)


def refresh(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    for refund in payment.refunds:
        refresh_one(unit, payment, refund)


def refresh_one(unit: UnitOfWork, payment: PaymentAggregate, refund: Refund) -> None:
    """Only an approver lifts a hold, even when its cause has gone."""
    if refund.state not in UNSENT and refund.state != State.UNKNOWN:
        return
    refund.concerns = dict(find(payment, refund))
    if refund.state == State.AWAITING_APPROVAL:
        refund.approvals_needed = approvals_needed(payment, refund)
        return
    if (hold := why_hold(refund)) and hold != refund.hold:
        unit.audit(refund, "held", before={"hold": refund.hold}, after={"hold": hold})
        refund.hold = hold


def unaccepted(refund: Refund) -> list[str]:
    """The tokens of the concerns that too few approvers have accepted."""
    return [
        token
        for token in refund.concerns
        if not approval.is_accepted(
            refund.accepted_by.get(token, ()), approvers=refund.approvals_given
        )
    ]


def why_hold(refund: Refund) -> str:
    tokens = unaccepted(refund)
    sentences = [refund.concerns[token] for token in tokens[:5]]
    if refund.approvals_given > 1 and any(t.startswith(ACCEPTED_BY_RELEASING) for t in tokens):
        sentences.append(f"{refund.approvals_given} approvers must accept this.")
    return " ".join(sentences)


def needs_a_person(payment: PaymentAggregate, refund: Refund) -> bool:
    """Whatever its tier says. One that cannot be paid must not use up the day's total."""
    ahead = [other for other in _waiting(payment, refund) if is_ahead(other, refund)]
    return (
        _least_approvals(payment, refund) > 0
        or any(token.startswith(NEVER_AUTOMATIC) for token, _ in find(payment, refund))
        or any(is_ahead(other, refund) for other in look_alikes(payment, refund))
        or any(
            provider_refund.is_live and provider_refund.money == refund.money
            for provider_refund in payment.provider_refunds
        )
        or _why_too_much(payment, refund, ahead) is not None
    )


def find(payment: PaymentAggregate, refund: Refund) -> Iterator[tuple[str, str]]:
    """Each concern's token and sentence."""
    record, label = payment.record, payment.capabilities.label
    family = {each.pk: each for each in payment.generations_of(refund)}
    if refund.restore_hold:
        yield f"{Concern.RESTORE}:", refund.restore_hold
    for provider_refund in payment.provider_refunds:
        if not provider_refund.is_live:
            continue
        about = f"{provider_refund.provider_id} ({provider_refund.money})"
        owner = family.get(provider_refund.refund_id) if provider_refund.refund_id else None
        if owner and not is_as_asked(provider_refund, owner):
            yield (
                f"{Concern.OUTSIDE_REFUND}:{provider_refund.pk}",
                f"{about} is not what was asked for.",
            )
        elif owner is not refund and (owner or stem_of(provider_refund.marker) == refund.stem):
            sentence = f"Another try at this same refund was made at {label}: {about}."
            yield f"{Concern.OTHER_GENERATION}:{provider_refund.pk}", sentence
        elif provider_refund.refund_id is None:
            sentence = f"The payment has a refund made outside the desk: {about}."
            yield f"{Concern.OUTSIDE_REFUND}:{provider_refund.pk}", sentence
    for other in family.values():
        if other is not refund and other.state in IN_DOUBT:
            sentence = "Another try at this same refund may have been made."
            yield f"{Concern.OTHER_GENERATION}:{other.pk}", sentence
    for case in payment.cases:
        if case.kind == CaseKind.MISMATCH and case.is_open and case.refund_id in family:
            yield f"{Concern.MISMATCH}:{case.pk}", "Its mismatch case is still open."
    if unexplained := payment.unexplained_minor():
        amount = Money(unexplained, record.currency)
        sentence = f"{label} counts {amount} as refunded that it does not list yet."
        yield f"{Concern.OUTSIDE_REFUND}:unlisted-{unexplained}", sentence
    if record.disputed:
        yield f"{Concern.DISPUTE}:", "The payment is disputed, so the customer may be paid twice."
    if refund.state in UNSENT:
        yield from _before_sending(payment, refund)


def _before_sending(payment: PaymentAggregate, refund: Refund) -> Iterator[tuple[str, str]]:
    is_awaiting = refund.state == State.AWAITING_APPROVAL
    for refusal in refusals.refusals_on(payment):
        yield f"{Concern.REFUSED}:{refusal.id}", refusal.sentence
    # Erasing the names does not make them agree.
    differed = payment.record.customer_erased and f"{Concern.OTHER_CUSTOMER}:" in refund.concerns
    if differed or customers.clearly_differ(refund.customer, payment.record.customer):
        # With no name in it: a hold's words are kept for ever, and a customer can be erased.
        sentence = "The request names one customer, but the payment is another customer's."
        yield f"{Concern.OTHER_CUSTOMER}:", sentence
    for choice in payment.record.choices:
        if choice not in refund.provider_options:
            sentence = f"This payment needs the choice {choice}: cancel, and replace with it set."
            yield f"{Concern.CHOICE}:{choice}", sentence
    for other in look_alikes(payment, refund):
        if is_awaiting or is_ahead(other, refund):
            sentence = f"It looks like {other.reference}: the same payment and amount."
            yield f"{Concern.LOOK_ALIKE}:{other.pk}", sentence
    waiting = _waiting(payment, refund)
    unlike = (other for other in waiting if other.money != refund.money)
    # No hold where no person approved: that tier has counted the payment's refunds together.
    rivals = (o for o in unlike if is_awaiting or (refund.approvals_given and is_ahead(o, refund)))
    if rival := next(rivals, None):
        sentence = f"{rival.reference} ({rival.money}) is also waiting on this payment."
        yield f"{Concern.ALSO_WAITING}:", sentence
    if is_awaiting:
        if why := why_it_cannot_fit(payment, refund):
            yield f"{Concern.DOES_NOT_FIT}:", why
        elif why := _why_too_much(payment, refund, waiting):
            yield f"{Concern.TOO_MUCH_TOGETHER}:", why
    elif (needed := approvals_needed(payment, refund)) > refund.approvals_given:
        sentence = f"With the payment's other refunds, it needs {needed} approver(s)."
        yield f"{Concern.MORE_APPROVERS}:", sentence


def why_it_cannot_fit(payment: PaymentAggregate, refund: Refund) -> str | None:
    """Why the payment cannot take this refund, however the refunds in doubt end."""
    captured = payment.record.captured
    if payment.record.is_missing:
        return f"{payment.capabilities.label} has no payment {refund.payment_reference}."
    if captured is None:
        return None
    if captured.currency != refund.currency:
        return f"The payment is in {captured.currency}, not {refund.currency}."
    left = max(0, captured.minor - payment.balance_beside(refund).settled)
    if refund.amount_minor > left:
        return f"Only {Money(left, captured.currency)} of the payment is left to refund."
    return None


def _why_too_much(payment: PaymentAggregate, refund: Refund, waiting: list[Refund]) -> str | None:
    """Why the payment cannot take this refund as well as those in doubt and those `waiting`."""
    captured = payment.record.captured
    if captured is None:
        return None
    balance = payment.balance_beside(refund)
    unsent = sum(r.amount_minor for r in (refund, *waiting) if r.currency == captured.currency)
    total = Money(balance.settled + balance.in_doubt + unsent, captured.currency)
    if total.minor <= captured.minor:
        return None
    return f"The payment's refunds come to {total} of {captured}, so not all can be paid."


def look_alikes(payment: PaymentAggregate, refund: Refund) -> list[Refund]:
    """The oldest few. One is warning enough, and all would be rewritten with each new one."""
    alike = (other for other in _siblings(payment, refund) if other.money == refund.money)
    return list(islice(alike, MAX_LOOK_ALIKES))


def is_ahead(other: Refund, refund: Refund) -> bool:
    """Requested or approved first. One that came after is the other's approver's concern."""
    if (other.created_at, other.pk) < (refund.created_at, refund.pk):
        return True
    if other.approved_at is None:
        return False
    return refund.approved_at is None or other.approved_at < refund.approved_at


def tier_for(payment: PaymentAggregate, refund: Refund) -> Tier:
    """By the payment's refunds together, so that splitting a refund dodges no approver."""
    ours = sum(
        other.amount_minor for other in _siblings(payment, refund) if is_ahead(other, refund)
    )
    outside = sum(r.amount_minor for r in payment.provider_refunds if r.is_live and not r.refund_id)
    total = Money(refund.amount_minor + ours + outside, refund.currency)
    return configuration.current().approval.tier_for(total)


def approvals_needed(payment: PaymentAggregate, refund: Refund) -> int:
    needed = max(tier_for(payment, refund).approvers, _least_approvals(payment, refund))
    # Had a tier with no approver applied to it, it would not be waiting for one.
    return max(needed, 1) if refund.state == State.AWAITING_APPROVAL else needed


def _least_approvals(payment: PaymentAggregate, refund: Refund) -> int:
    """A replacement that 0.1.0 stored does not carry what the earlier tries needed."""
    earlier = [
        each for each in payment.generations_of(refund) if each.generation < refund.generation
    ]
    return max(refund.least_approvals, approval.approvals_to_replace(earlier))


def _waiting(payment: PaymentAggregate, refund: Refund) -> list[Refund]:
    return [other for other in _siblings(payment, refund) if other.state in UNSENT]


def _siblings(payment: PaymentAggregate, refund: Refund) -> Iterator[Refund]:
    return (
        other
        for other in payment.refunds
        if other.folded_reference != refund.folded_reference and other.state not in REPLACEABLE
    )
