"""Applies one read of a payment and its refunds."""

from dataclasses import dataclass
from datetime import datetime

from refunds.domain import skew
from refunds.domain.evidence import FailedLookup, SeenPayment, Source
from refunds.domain.text import MAX_NAME_LENGTH, search_words
from refunds.models import Observation, Refund, SearchEntry, Sighting
from refunds.providers.clock import ProviderClock
from refunds.transitions import aliases, clock_check, evidence, health, moves
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit


@dataclass(frozen=True, slots=True)
class Reading:
    result: SeenPayment | FailedLookup
    asked_at: datetime
    answered_at: datetime
    provider_clock: ProviderClock | None = None

    @property
    def is_complete(self) -> bool:
        return isinstance(self.result, SeenPayment)


def record_for(unit: Unit, refund: Refund, reading: Reading) -> None:
    """Record a read that was made for this refund, as a line in its timeline."""
    file, seen = unit.file_of(refund), reading.result
    clock_check.compare(unit, refund.account_id, reading.provider_clock, refund=refund)
    label = file.capabilities.label
    if isinstance(seen, FailedLookup):
        outcome, summary, ours = Sighting.NO_ANSWER, f"The lookup failed. {seen.detail}", []
    else:
        known_ids = {made.provider_id for made in file.made_for(refund)}
        ours = [each for each in seen.refunds if each.marker == refund.key or each.id in known_ids]
        outcome = Sighting.FOUND if ours else Sighting.MISSED
        if ours:
            found = ", ".join(f"{each.id} ({each.status})" for each in ours)
            summary = f"The lookup found it at {label}: {found}."
        elif refund.first_sent_at:
            summary = f"The lookup found nothing at {label}. That is no proof of failure."
        else:
            summary = f"Read the payment at {label}" + (
                f": {seen.captured} captured." if seen.captured else "."
            )
    observation = moves.observe(
        unit,
        refund,
        source=Source.LOOKUP,
        outcome=outcome,
        summary=summary,
        asked_at=reading.asked_at,
        request_id=seen.request_id,
        body={"refunds_with_key": [evidence.describe(each) for each in ours]} if ours else None,
    )
    record(unit, file, reading, observation=observation)


def record(
    unit: Unit, file: PaymentFile, reading: Reading, *, observation: Observation | None = None
) -> PaymentFile:
    """Gives the payment's file, which is another if the read shows this id to be a second name."""
    account, seen = file.account.name, reading.result
    health.note_read(unit, account, seen if isinstance(seen, FailedLookup) else None)
    if isinstance(seen, FailedLookup):
        if seen.no_such_payment:
            health.note_payment(unit, file.payment, is_missing=True)
            file.payment.is_missing = True
        return file
    health.note_payment(unit, file.payment, is_missing=False)
    canonical = unit.files_named(account, [seen.id])[seen.id]
    if canonical is not file:
        unit.merge(file, into=canonical)
        file = canonical
        evidence.settle(unit, file)
    rows = evidence.take(
        unit,
        account,
        seen.refunds,
        source=Source.LOOKUP,
        asked_at=reading.asked_at,
        near=file,
        observation=observation,
    )
    payment = file.payment
    payment.is_missing = False
    payment.disputed |= seen.disputed
    last = payment.read_at or reading.asked_at
    if seen.captured and (reading.asked_at >= last or skew.is_ahead(last, now=unit.now)):
        payment.read_at = reading.asked_at
        payment.captured_minor, payment.currency = seen.captured.minor, seen.captured.currency
        known_as, payment.other_id = payment.other_id, next(iter(seen.aliases), None)
        payment.choices = list(seen.choices)
        # The list and the total are read apart, so the total may hold one that we know by now.
        known_since = sum(
            r.amount_minor for r in file.provider_refunds if r.is_live and r not in rows
        )
        filed_elsewhere = sum(
            r.amount_minor for r in rows if r and r.is_live and r.payment_id != payment.pk
        )
        payment.unlisted_minor = max(0, seen.unlisted_minor - known_since) + filed_elsewhere
        _note_customer(unit, file, seen.customer[:MAX_NAME_LENGTH])
        if payment.other_id != known_as:
            aliases.join(unit, file)
    return file


def _note_customer(unit: Unit, file: PaymentFile, customer: str) -> None:
    if customer and customer != file.payment.customer and not file.payment.customer_erased:
        file.payment.customer = customer
        for refund in file.refunds:
            words = search_words(customer)
            unit.add(SearchEntry(refund_id=refund.pk, words=words, is_personal=True))
