"""What an approver must know about a refund. One that no approver accepted holds it back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import islice

from refunds.domain import adjustments, approval, customers, repairs
from refunds.domain.approval import is_ahead, siblings
from refunds.domain.cases import CaseKind
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.domain.payment import Payment, is_as_asked
from refunds.domain.refusals import refusals_on
from refunds.domain.rows import Refund
from refunds.domain.states import IN_DOUBT, UNSENT, State


class Concern(StrEnum):
    """A concern's token is one of these, a colon, and what it is about."""

    RESTORE = "restore"
    OTHER_GENERATION = "other_generation"
    MISMATCH = "mismatch"
    SETTLED = "settled"
    CHOICE = "choice"
    DISPUTE = "dispute"
    OUTSIDE_REFUND = "outside_refund"
    MAY_BE_REPAIRED = "may_be_repaired"
    LOOK_ALIKE = "look_alike"
    ALSO_WAITING = "also_waiting"
    REFUSED = "refused"
    OTHER_CUSTOMER = "other_customer"
    CORRECTED = "corrected"
    MORE_APPROVERS = "more_approvers"
    DOES_NOT_FIT = "does_not_fit"
    TOO_MUCH_TOGETHER = "too_much_together"


MAX_LOOK_ALIKES = 3
MAX_RIVALS = 5
MAX_IN_A_HOLD = 5
NEVER_RELEASED = (Concern.OTHER_GENERATION, Concern.SETTLED, Concern.MISMATCH, Concern.CHOICE)
NEVER_AUTOMATIC = (*NEVER_RELEASED, Concern.REFUSED, Concern.OTHER_CUSTOMER, Concern.DOES_NOT_FIT)
ACCEPTED_BY_APPROVING = (
    Concern.OUTSIDE_REFUND,
    Concern.MAY_BE_REPAIRED,
    Concern.LOOK_ALIKE,
    Concern.ALSO_WAITING,
    Concern.REFUSED,
    Concern.OTHER_CUSTOMER,
)
ACCEPTED_BY_RELEASING = (*ACCEPTED_BY_APPROVING, Concern.DISPUTE)


def why_hold(refund: Refund, concerns: Mapping[str, str]) -> str:
    """Empty once enough approvers have accepted each of `concerns`, which `find` gives."""
    tokens = unaccepted(refund, concerns)
    sentences = [concerns[token] for token in tokens[:MAX_IN_A_HOLD]]
    if more := len(tokens[MAX_IN_A_HOLD:]):
        sentences.append(f"Its page lists {more} more.")
    people = approval.valid_approvals(refund)
    if people > 1 and any(t.startswith(ACCEPTED_BY_RELEASING) for t in tokens):
        sentences.append(f"{people} approvers must accept this.")
    return " ".join(sentences)


def unaccepted(refund: Refund, tokens: Collection[str]) -> list[str]:
    """A concern takes as many people as the refund did, and at least one."""
    needed = max(approval.valid_approvals(refund), 1)
    return [token for token in tokens if len(refund.accepted_by.get(token, ())) < needed]


def with_acceptance(
    refund: Refund, person_id: int, kinds: tuple[str, ...], seen: Collection[str]
) -> dict[str, Sequence[str]]:
    """The refund's new `accepted_by`. A person accepts only the concerns that they were shown."""
    before = refund.accepted_by
    shown = (token for token in refund.concerns if token.startswith(kinds) and token in seen)
    return {**before, **{t: sorted({*before.get(t, ()), str(person_id)}) for t in shown}}


def room_for_automatic_approval(payment: Payment, refund: Refund) -> int | None:
    """The most that the day's total may be before this refund. None if a person must decide."""
    if refund.state != State.AWAITING_APPROVAL or refund.approvals_given:
        return None
    limit = approval.tier_of(payment, refund).daily_total
    if limit is None or needs_a_person(payment, refund):
        return None
    return Money.parse(limit, refund.currency).minor - refund.amount_minor


def needs_a_person(payment: Payment, refund: Refund) -> bool:
    """Whatever its tier says. A refund that cannot be paid must not use up the day's total."""
    ahead = [other for other in _waiting(payment, refund) if is_ahead(other, refund)]
    return (
        approval.least_approvals(payment, refund) > 0
        or bool(refund.past_limits or approval.rules_of(payment, refund))
        or any(token.startswith(NEVER_AUTOMATIC) for token, _ in find(payment, refund))
        or any(is_ahead(other, refund) for other in _look_alikes(payment, refund))
        or any(row.is_live and row.money == refund.money for row in payment.provider_refunds)
        or _why_too_much(payment, refund, ahead) is not None
    )


def find(payment: Payment, refund: Refund) -> Iterator[tuple[str, str]]:
    """Each concern's token and sentence."""
    record, label = payment.record, payment.capabilities.label
    family = {each.id: each for each in payment.generations_of(refund)}
    if refund.restore_hold:
        yield f"{Concern.RESTORE}:", refund.restore_hold
    for row in payment.provider_refunds_and_linked():
        if not row.is_live:
            continue
        about = f"{row.provider_id} ({row.money})"
        is_here = not payment.linked or payment.provider_refund(row.provider_id) is not None
        owner = family.get(row.refund_id) if row.refund_id else None
        if owner and not is_as_asked(row, owner):
            yield f"{Concern.OUTSIDE_REFUND}:{row.id}", f"{about} is not what was asked for."
        elif owner is not refund and (owner or stem_of(row.marker) == refund.stem):
            where = f"at {label}" if is_here else "on another payment"
            sentence = f"Another try at this same refund was made {where}: {about}."
            yield f"{Concern.OTHER_GENERATION}:{row.id}", sentence
        elif row.refund_id is None and is_here:
            sentence = f"The payment has a refund made outside the desk: {about}."
            yield f"{Concern.OUTSIDE_REFUND}:{row.id}", sentence
    for row in filter(payment.awaits_repair, payment.provider_refunds_and_linked()):
        # A restored database may know an earlier try only by its key.
        is_same_debt = row.refund_id in family or stem_of(row.marker) == refund.stem
        concern = Concern.OTHER_GENERATION if is_same_debt else Concern.MAY_BE_REPAIRED
        yield f"{concern}:{row.id}", repairs.warning(payment, row)
    for other in family.values():
        if other is not refund and other.state in IN_DOUBT:
            sentence = "Another try at this same refund may have been made."
            yield f"{Concern.OTHER_GENERATION}:{other.id}", sentence
    for case in payment.cases_of(refund):
        if case.kind == CaseKind.MISMATCH and not case.closed_at:
            yield f"{Concern.MISMATCH}:{case.id}", "Its mismatch case is still open."
    if why := adjustments.why_held(payment, refund):
        yield f"{Concern.SETTLED}:", why
    if unexplained := payment.unexplained_minor():
        amount = Money(unexplained, record.currency)
        sentence = f"{label} counts {amount} as refunded that it does not list yet."
        yield f"{Concern.OUTSIDE_REFUND}:unlisted-{unexplained}", sentence
    if record.disputed:
        yield f"{Concern.DISPUTE}:", "The payment is disputed, so the customer may be paid twice."
    if refund.state in UNSENT:
        yield from _before_sending(payment, refund)
    elif refund.state == State.UNKNOWN:  # Its replay can make the refund.
        yield from _refusals(payment, refund)


def _refusals(payment: Payment, refund: Refund) -> Iterator[tuple[str, str]]:
    named = {each.payment_id for each in payment.generations_of(refund)}
    for each in payment.with_linked():  # Correcting the payment sheds no refusal.
        if each is payment or each.record.id in named:
            for refusal_id, sentence in refusals_on(each):
                yield f"{Concern.REFUSED}:{refusal_id}", sentence


def _before_sending(payment: Payment, refund: Refund) -> Iterator[tuple[str, str]]:
    is_awaiting = refund.state == State.AWAITING_APPROVAL
    earlier = [r for r in payment.generations_of(refund) if r.payment_id != refund.payment_id]
    if earlier and is_awaiting:
        before = f"{earlier[-1].payment_reference} in {earlier[-1].account_id}"
        yield f"{Concern.CORRECTED}:", f"Its payment was corrected. An earlier try named {before}."
    yield from _refusals(payment, refund)
    is_explained = payment.unseen_in_doubt() or any(r.is_live for r in payment.provider_refunds)
    if payment.record.has_unlisted_refunds and not is_explained:
        label = payment.capabilities.label
        sentence = f"{label} says that the payment has refunds, but neither which nor how much."
        yield f"{Concern.OUTSIDE_REFUND}:unlisted", sentence
    # Names that differed still count after the customer has been erased.
    differed = payment.record.customer_erased and f"{Concern.OTHER_CUSTOMER}:" in refund.concerns
    if differed or customers.clearly_differ(refund.customer, payment.record.payer):
        # It names nobody, because a hold's words are kept for ever and a customer can be erased.
        sentence = "The request names one customer, but the payment is another customer's."
        yield f"{Concern.OTHER_CUSTOMER}:", sentence
    for choice in payment.record.choices:
        if choice not in refund.provider_options:
            sentence = f"This payment needs the choice {choice}: cancel, and replace with it set."
            yield f"{Concern.CHOICE}:{choice}", sentence
    for other in _look_alikes(payment, refund):
        if is_awaiting or is_ahead(other, refund):
            sentence = f"It looks like {other.reference}: the same payment and amount."
            yield f"{Concern.LOOK_ALIKE}:{other.id}", sentence
    waiting = _waiting(payment, refund)
    yield from _also_waiting(payment, refund)
    if is_awaiting:
        if why := why_it_cannot_fit(payment, refund):
            yield f"{Concern.DOES_NOT_FIT}:", why
        elif why := _why_too_much(payment, refund, waiting):
            yield f"{Concern.TOO_MUCH_TOGETHER}:", why
    elif (needed := approval.approvals_needed(payment, refund)) > refund.approvals_given:
        sentence = f"With the payment's other refunds, it needs {needed} approver(s)."
        if rules := approval.sentences(payment, refund):
            sentence = " ".join(["It lacks an approval.", *rules])
        if refund.void_approvals:
            sentence = "Someone who approved it may no longer approve. It needs another approver."
        yield f"{Concern.MORE_APPROVERS}:", sentence


def _also_waiting(payment: Payment, refund: Refund) -> Iterator[tuple[str, str]]:
    """Only the oldest few are named. One that is sent keeps its place, so no new name appears."""
    is_awaiting = refund.state == State.AWAITING_APPROVAL
    unlike = (
        other
        for other in siblings(payment, refund)
        if other.money != refund.money
        and (other.first_sent_at is None or other.first_sent_at >= refund.created_at)
    )
    for place, other in enumerate(unlike):
        # A rival does not hold an automatically approved refund, whose tier already counted it.
        is_rival = is_awaiting or (refund.approvals_given and is_ahead(other, refund))
        if not is_rival or other.state not in UNSENT:
            continue
        if place >= MAX_RIVALS:
            yield f"{Concern.ALSO_WAITING}:more", "Still more refunds are waiting on this payment."
            return
        sentence = f"{other.reference} ({other.money}) is also waiting on this payment."
        yield f"{Concern.ALSO_WAITING}:{other.id}", sentence


def why_it_cannot_fit(payment: Payment, refund: Refund) -> str | None:
    """Why the payment cannot take this refund, however the refunds in doubt end."""
    captured = payment.record.captured
    if payment.record.is_missing:
        return f"{payment.capabilities.label} has no payment {refund.payment_reference}."
    if captured is None:
        return None
    if captured.currency != refund.currency:
        return f"The payment is in {captured.currency}, not {refund.currency}."
    left = max(0, captured.minor - payment.taken_up_beside(refund).settled)
    if refund.amount_minor > left:
        return f"Only {Money(left, captured.currency)} of the payment is left to refund."
    return None


def _why_too_much(payment: Payment, refund: Refund, waiting: list[Refund]) -> str | None:
    """Why the payment cannot take this refund as well as those in doubt and those `waiting`."""
    captured = payment.record.captured
    if captured is None:
        return None
    taken = payment.taken_up_beside(refund)
    unsent = sum(r.amount_minor for r in (refund, *waiting) if r.currency == captured.currency)
    total = Money(taken.total + unsent, captured.currency)
    if total.minor <= captured.minor:
        return None
    return f"The payment's refunds come to {total} of {captured}, so not all can be paid."


def _look_alikes(payment: Payment, refund: Refund) -> list[Refund]:
    """Only the oldest few, or each new look-alike would rewrite the rows of all the others."""
    alike = (other for other in siblings(payment, refund) if other.money == refund.money)
    return list(islice(alike, MAX_LOOK_ALIKES))


def _waiting(payment: Payment, refund: Refund) -> list[Refund]:
    return [other for other in siblings(payment, refund) if other.state in UNSENT]
