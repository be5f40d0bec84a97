"""When two people's word about a refund may count. It never counts against the provider's."""

from collections.abc import Callable
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Protocol

from refunds.domain import repairs, skew
from refunds.domain.evidence import FailedLookup, ObservedPayment, Status
from refunds.domain.identity import stem_of
from refunds.domain.payment import Payment, is_as_asked
from refunds.domain.rows import ProviderRefund, Refund
from refunds.domain.states import State, stands

CLOCK_SKEW = timedelta(minutes=10)  # Allowed between a provider's clock and the desk's.
Lookup = ObservedPayment | FailedLookup | None  # None where the provider has no lookup.


class Claim(StrEnum):
    MADE = "made"
    NOT_MADE = "not_made"


class Finding(Protocol):
    outcome: str
    provider_refund_id: str
    recorded_at: datetime
    confirmed_at: datetime | None

    @property
    def is_retracted(self) -> bool: ...


def why_no_finding(payment: Payment, refund: Refund) -> str | None:
    cannot_be_followed = refund.state == State.PENDING and not payment.capabilities.has_lookup
    if refund.state == State.UNKNOWN or cannot_be_followed or repairs.awaited_by(payment, refund):
        return None
    return f"The refund {stands(refund.state)}, so it takes no finding."


def not_made_confirmable_at(payment: Payment, refund: Refund) -> datetime:
    """When absence starts to mean something: the refund has had time to show, also in a report."""
    if repairs.awaited_by(payment, refund):
        return refund.quiet_since or refund.created_at  # No wait tells whether a repair will come.
    account, since = payment.account, refund.quiet_since or refund.state_since
    start = skew.quiet_from(account, since)
    seconds = max(payment.settings.quiet_period_seconds, payment.capabilities.report_lag_seconds)
    return start + timedelta(seconds=seconds)


def why_not_absent(
    payment: Payment,
    refund: Refund,
    finding: Finding,
    lookup: Lookup,
    *,
    asked_at: datetime,
    spell: Callable[[datetime], str],
) -> str | None:
    """Why "not made" cannot be confirmed. `spell` writes a time as people read it."""
    if (proof := payment.proof_of(refund)) and proof.learned_at > finding.recorded_at:
        return (
            f"Since this finding was recorded, {payment.capabilities.label} has taken the "
            f"refund as {proof.provider_id}. Look again, and record a new finding."
        )
    not_before = not_made_confirmable_at(payment, refund)
    if refund.attempt_deadline or asked_at < not_before:
        return f"It is too early: the refund could still appear until {spell(not_before)}."
    if isinstance(lookup, FailedLookup):
        return "The lookup failed, so nothing shows that the refund is absent. Try again later."
    if payment.record.unlisted_minor >= refund.amount_minor:
        return "The payment's total counts a refund that the provider does not list yet."
    return None


def why_not_made(
    payment: Payment, refund: Refund, provider_id: str, lookup: Lookup, named: ProviderRefund | None
) -> str | None:
    """Why "made" cannot be confirmed. `named` is the stored row for `provider_id`, if any."""
    if isinstance(lookup, FailedLookup):
        return "The lookup failed, so nothing shows that the refund was made. Try again later."
    answers = payment.provider_refunds_for(refund)
    standing = (row for row in answers if row.is_live or payment.awaits_repair(row))
    acknowledged = {row.provider_id for row in standing if is_as_asked(row, refund)}
    if acknowledged and provider_id not in acknowledged:
        return f"The provider knows this refund as {min(acknowledged)}, not {provider_id}."
    if named and named.is_retracted:
        named = None
    if named and (named.payment_id != refund.payment_id or named.other_payment):
        return f"{provider_id} is a refund of another payment."
    if lookup and all(listed.id != provider_id for listed in lookup.refunds):
        return f"The lookup shows no refund {provider_id} of this payment. Check the id."
    if named is None:
        return None
    has_another_key = stem_of(named.marker) is not None and named.marker != refund.key
    if named.refund_id not in (None, refund.id) or has_another_key:
        return f"{provider_id} belongs to another of the desk's refunds."
    if named.money != refund.money:
        return f"{provider_id} is for {named.money}, not {refund.money}."
    if named.status == Status.FAILED and not payment.awaits_repair(named):
        return f"The provider shows that {provider_id} failed."
    if refund.first_sent_at and named.created_at < refund.first_sent_at - CLOCK_SKEW:
        return f"{provider_id} was made before the desk sent this refund."
    return None


def why_not_retractable(payment: Payment, refund: Refund, finding: Finding) -> str | None:
    if finding.confirmed_at is None:
        return "This finding is not confirmed, so it has no effect to take back."
    if finding.is_retracted:
        return "This finding has been retracted."
    if not _rests_on(payment, refund, finding):
        return f"{payment.capabilities.label} has shown the refund since, and its word stands."
    return None


def _rests_on(payment: Payment, refund: Refund, finding: Finding) -> bool:
    """Whether only this finding, and no word of the provider's, gives the refund its state."""
    proof = payment.proof_of(refund)
    if finding.outcome == Claim.NOT_MADE:
        if proof and proof.failure_is_final:  # On this finding's word, or the provider's since.
            return proof.learned_at <= finding.recorded_at
        return refund.state == State.FAILED and proof is None
    if proof is None or proof.provider_id != finding.provider_refund_id:
        return False
    return proof.by_finding or proof.marker != refund.key
