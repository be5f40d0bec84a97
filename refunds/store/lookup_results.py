"""Applies one read of a payment and its refunds."""

from dataclasses import dataclass
from datetime import datetime

from refunds.domain import proof, skew
from refunds.domain.evidence import FailedLookup, ObservedPayment, Source
from refunds.domain.text import MAX_NAME_LENGTH
from refunds.models import Observation, Refund, Sighting
from refunds.providers.clock import ProviderClock
from refunds.store import circuit_breaker, clock_check, evidence, moves
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, slots=True)
class LookupResult:
    result: ObservedPayment | FailedLookup
    asked_at: datetime
    answered_at: datetime
    provider_clock: ProviderClock | None = None

    @property
    def is_complete(self) -> bool:
        return isinstance(self.result, ObservedPayment)


def record_for(unit: UnitOfWork, refund: Refund, lookup: LookupResult) -> None:
    """Record a read that was made for this refund, as a line in its timeline."""
    payment, observed = unit.payment_of(refund), lookup.result
    clock_check.compare(unit, refund.account_id, lookup.provider_clock, refund=refund)
    label = payment.capabilities.label
    if isinstance(observed, FailedLookup):
        outcome, summary, ours = Sighting.NO_ANSWER, f"The lookup failed. {observed.detail}", []
    else:
        known = {row.provider_id for row in payment.provider_refunds_for(refund)}
        ours = [each for each in observed.refunds if each.marker == refund.key or each.id in known]
        outcome = Sighting.FOUND if ours else Sighting.MISSED
        if ours:
            found = ", ".join(f"{each.id} ({each.status})" for each in ours)
            summary = f"The lookup found it at {label}: {found}."
        elif refund.first_sent_at:
            summary = f"The lookup found nothing at {label}. That is no proof of failure."
        else:
            captured = f": {observed.captured} captured" if observed.captured else ""
            summary = f"Read the payment at {label}{captured}."
    observation = moves.observe(unit, refund, Source.LOOKUP, outcome, summary, lookup.asked_at)
    observation.request_id = observed.request_id
    if ours:
        observation.body = {"refunds_with_key": [evidence.describe(each) for each in ours]}
    record(unit, payment, lookup, observation=observation)


def record(
    unit: UnitOfWork,
    payment: PaymentAggregate,
    lookup: LookupResult,
    *,
    observation: Observation | None = None,
) -> PaymentAggregate:
    """Gives the payment, which is another one if the read shows this id to be an alias."""
    account, observed = payment.account.name, lookup.result
    if isinstance(observed, FailedLookup):
        circuit_breaker.note_read(unit, account, observed)
        if observed.no_such_payment:
            circuit_breaker.note_payment(unit, payment.record, is_missing=True)
            payment.record.is_missing = True
        return payment
    circuit_breaker.note_read(unit, account, None)
    circuit_breaker.note_payment(unit, payment.record, is_missing=False)
    canonical = unit.payments_named(account, [observed.id])[observed.id]
    if canonical is not payment:
        unit.merge(payment, into=canonical)
        payment = canonical
        evidence.settle(unit, payment)
    origin = evidence.Origin(Source.LOOKUP, lookup.asked_at, payment, observation)
    rows = evidence.take(unit, account, observed.refunds, origin)
    for row in payment.provider_refunds:
        row.overruled |= row.provider_id in observed.not_refunds and row.refund_id is None
    record = payment.record
    record.is_missing = False
    record.disputed |= observed.disputed
    last = record.read_at or lookup.asked_at
    if observed.captured and (lookup.asked_at >= last or skew.is_ahead(last, now=unit.now)):
        record.read_at = lookup.asked_at
        record.captured_minor, record.currency = observed.captured.minor, observed.captured.currency
        known_as, record.other_id = record.other_id, next(iter(observed.aliases), None)
        record.has_unlisted_refunds = observed.has_unlisted_refunds
        record.choices = list(observed.choices)
        listed = [row for row in rows if row]
        record.unlisted_minor = proof.unlisted_minor(payment, observed, listed)
        _note_customer(payment, observed)
        if record.other_id != known_as:
            evidence.join_aliases(unit, payment)
    return payment


def _note_customer(payment: PaymentAggregate, observed: ObservedPayment) -> None:
    record = payment.record
    if record.customer_erased:
        return
    record.customer = observed.customer[:MAX_NAME_LENGTH] or record.customer
    record.customer_name = observed.customer_name[:MAX_NAME_LENGTH] or record.customer_name
    record.customer_email = observed.customer_email[:MAX_NAME_LENGTH] or record.customer_email
