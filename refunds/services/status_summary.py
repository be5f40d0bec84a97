"""Where a refund stands, in plain words: did the money move, and what does the customer hear?"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import cast
from uuid import UUID

from refunds import clock
from refunds.domain import repairs
from refunds.domain.balance import adjustments_of, balance_of
from refunds.domain.cases import KINDS, STILL_OWED
from refunds.domain.refusals import why_failure_is_doubted
from refunds.domain.schedule import why_unsent
from refunds.domain.states import REPLACEABLE, State, spoken
from refunds.models import Adjustment, Refund
from refunds.store.payment_aggregate import PaymentAggregate, read_payments
from refunds.wording import cause, when

_REVIEWING = "We have your refund request, and are reviewing it."
_FAILED = "Your refund did not go through. We are looking into it, and will be in touch."
_CLOSED = "This refund request is closed, and no money was sent for it."
_CONFIRMING = "Your refund is being confirmed with our payment provider."


@dataclass(frozen=True, slots=True)
class StatusSummary:
    headline: str
    detail: str
    tell_customer: str = ""


@dataclass(frozen=True, slots=True)
class ForCustomer:
    message: str
    trace_number: str = ""


def for_customers(refunds: Collection[Refund]) -> dict[UUID, ForCustomer]:
    """By refund. A new request needs no query, and a page of refunds a fixed number."""
    told = {each.pk: ForCustomer(_REVIEWING) for each in refunds}
    decided = [each for each in refunds if each.state != State.AWAITING_APPROVAL]
    payments = read_payments({each.payment_id for each in decided})
    for refund in decided:
        payment = payments[refund.payment_id]
        if refund in payment.refunds:
            told[refund.pk] = _for_customer(payment, refund)
        else:  # Its payment has just been joined with another.
            told[refund.pk] = ForCustomer(_CONFIRMING)
    return told


def _for_customer(payment: PaymentAggregate, refund: Refund) -> ForCustomer:
    """A try that was replaced speaks for the one that counts now: the customer has one refund."""
    family, proof = payment.generations_of(refund), payment.proof_of(refund)
    message = status_summary_of(payment, refund).tell_customer
    if not message:
        current = ([each for each in family if each.state not in REPLACEABLE] or family)[-1]
        linked = cast("list[PaymentAggregate]", payment.with_linked())
        its_payment = next(each for each in linked if current in each.refunds)
        message = status_summary_of(its_payment, current).tell_customer or _CLOSED
    return ForCustomer(message, proof.trace_number if proof else "")


def status_summary_of(payment: PaymentAggregate, refund: Refund) -> StatusSummary:
    """The try's own story, and then what the balance adds to it."""
    summary, balance = _of_the_try(payment, refund), balance_of(payment, refund)
    family = payment.generations_of(refund)
    is_last_word = family[-1] == refund and all(each.state in REPLACEABLE for each in family)
    if summary.tell_customer == _CONFIRMING or not (
        is_last_word or refund.state == State.SUCCEEDED
    ):
        return summary
    adjustments = cast("list[Adjustment]", adjustments_of(payment, refund))
    told = [each.customer_message for each in sorted(adjustments, key=lambda row: row.pk)]
    headline, size = summary.headline, balance.money(abs(balance.outstanding))
    if refund.state == State.SUCCEEDED:
        told.insert(0, summary.tell_customer)
    elif balance.settled:
        headline = "This refund moved no money."
    elif balance.outstanding <= 0 or refund.state == State.FAILED:
        return summary
    if balance.outstanding > 0:
        headline += f" The customer is still owed {size}."
        told.append(f"We still owe you {size}, and will be in touch.")
    elif balance.outstanding < 0:
        headline += f" The customer has had {size} too much."
        told.append(f"You have had {size} too much, and we will be in touch.")
    elif refund.state != State.SUCCEEDED:
        headline += " Nothing is outstanding."
    return StatusSummary(headline, summary.detail, " ".join(filter(None, told)))


def _of_the_try(payment: PaymentAggregate, refund: Refund) -> StatusSummary:
    family = payment.generations_of(refund)
    ids = {each.pk for each in family}
    cases = [case for case in payment.cases if case.refund_id in ids]
    if doubt := why_failure_is_doubted(payment, refund):
        return StatusSummary("The money may have moved.", doubt, _CONFIRMING)
    summary = _by_state(payment, refund)
    if refund.state in REPLACEABLE:
        why = cause(refund.failure)
        if repairs.why_wait(payment, refund):
            headline = "It failed, but may still be paid. Do not refund it again."
            return StatusSummary(headline, why, _CONFIRMING)
        if any(each.state not in REPLACEABLE for each in family) or family[-1] != refund:
            return StatusSummary("This try moved no money. There is another.", why)
        for case in cases:
            if case.kind in STILL_OWED and case.was_closed_by_hand:
                settled = f"Two people closed it as {spoken(case.resolution)}."
                return StatusSummary("This refund moved no money.", f"{why} {settled}")
        if refund.state != State.FAILED and any(c.is_open and c.kind in STILL_OWED for c in cases):
            return StatusSummary(
                summary.headline, "An earlier try failed: the customer is still owed."
            )
    if any(case.is_open and KINDS[case.kind].doubts_state for case in cases):
        return StatusSummary(summary.headline, summary.detail, _CONFIRMING)
    return summary


def _by_state(payment: PaymentAggregate, refund: Refund) -> StatusSummary:
    provider, money = payment.capabilities.label, refund.money
    match refund.state:
        case State.AWAITING_APPROVAL:
            return StatusSummary(
                "No money has moved. It is waiting for approval.",
                f"It has {refund.approvals_given} of {refund.approvals_needed} approvals."
                if refund.approvals_needed > 1
                else "Somebody other than the requester must approve it.",
                _REVIEWING,
            )
        case State.APPROVED if refund.hold:
            return StatusSummary(
                "No money has moved. It is on hold.",
                "An approver must release or cancel it.",
                _REVIEWING,
            )
        case State.APPROVED:
            return StatusSummary(
                "No money has moved yet. It is approved.",
                why_unsent(payment.account, refund, now=clock.now())
                or f"It is waiting for the desk's worker to send it to {provider}.",
                f"Your refund of {money} is approved, and will be sent soon.",
            )
        case State.SENDING:
            return StatusSummary(
                "It is being sent now.", f"We are waiting for {provider}'s answer.", _CONFIRMING
            )
        case State.UNKNOWN:
            return StatusSummary(
                "The money may have moved. Do not refund it again.",
                f"We asked {provider} on {when(refund.first_sent_at or refund.state_since)}, "
                "and got no clear answer.",
                _CONFIRMING,
            )
        case State.PENDING:
            return StatusSummary(
                "The money is on its way. Do not refund it again.",
                f"{provider} has taken the refund, and has yet to finish it.",
                f"Your refund of {money} is being processed by our payment provider.",
            )
        case State.SUCCEEDED:
            proof = payment.proof_of(refund)
            witness = "Two people found" if proof and proof.by_finding else f"{provider} confirmed"
            money = proof.money if proof else money
            trace = proof.trace_number if proof else ""
            return StatusSummary(
                "The money has moved.",
                f"{witness} the refund on {when(refund.state_since)}.",
                f"We have refunded {money} to the way you paid. It can take some days to show."
                + (f" Your bank can find it by the number {trace}." if trace else ""),
            )
        case State.FAILED if not balance_of(payment, refund).owed:
            return StatusSummary(
                "No money has moved. The payment cannot take this request.",
                cause(refund.failure),
                _FAILED,
            )
        case State.FAILED:
            what = "The money came back" if refund.has_succeeded else "No money has moved"
            return StatusSummary(
                f"{what}. The customer is still owed.",
                cause(refund.failure),
                _FAILED,
            )
    ending = "was not approved" if refund.state == State.REJECTED else "was cancelled"
    return StatusSummary(
        f"No money has moved. It was {spoken(refund.state)}.", "", f"Your refund request {ending}."
    )
