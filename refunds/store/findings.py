"""What a confirmed finding does to its refund, and how a retraction undoes it."""

from datetime import timedelta

from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.states import State, Trigger, spoken
from refunds.models import Claim, EntryKind, Event, Finding, Refund, Retraction, Sighting, User
from refunds.store import evidence, journal, moves
from refunds.store.payment_aggregate import PaymentAggregate, is_as_asked
from refunds.store.unit_of_work import UnitOfWork

FOLLOWED_FOR = timedelta(days=30)  # The provider may yet prove the finding wrong.


def apply(unit: UnitOfWork, refund: Refund, finding: Finding, *, actor: User) -> None:
    payment, is_made = unit.payment_of(refund), finding.outcome == Claim.MADE
    summary = f"Two people found that the refund was {spoken(finding.outcome)}."
    observation = moves.observe(
        unit,
        refund,
        source=Source.FINDING,
        outcome=Sighting.FOUND if is_made else Sighting.MISSED,
        summary=summary,
        asked_at=finding.recorded_at,
        body={"finding": finding.pk},
    )
    refund.follow_until = unit.now + FOLLOWED_FOR
    named = payment.provider_refund(finding.provider_refund_id)
    for provider_refund in payment.provider_refunds_for(refund):
        provider_refund.overruled |= provider_refund is not named and is_as_asked(
            provider_refund, refund
        )
    if not is_made:
        moves.move(unit, refund, Trigger.FOUND_NOT_MADE, actor=actor, failure=summary)
    elif named and named.refund_id is None and not named.by_finding:
        named.refund_id = refund.pk  # It has lost its marker. Its status is the provider's to say.
        evidence.settle(unit, payment)
    else:
        if named:
            named.refund_id = refund.pk
        seen = ObservedRefund(
            id=finding.provider_refund_id,
            payment_id="",
            marker=refund.key,
            money=refund.money,
            status=Status.SUCCEEDED,
        )
        evidence.take(
            unit,
            refund.account_id,
            [seen],
            source=Source.FINDING,
            asked_at=unit.now,
            near=payment,
            observation=observation,
        )


def rests_on(payment: PaymentAggregate, refund: Refund, finding: Finding) -> bool:
    """Whether only this finding, and no word of the provider's, gives the refund its state."""
    proof = payment.proof_of(refund)
    if finding.outcome == Claim.NOT_MADE:
        return refund.state == State.FAILED and proof is None
    if proof is None or proof.provider_id != finding.provider_refund_id:
        return False
    return proof.by_finding or proof.marker != refund.key


def undo(unit: UnitOfWork, refund: Refund, retraction: Retraction, *, actor: User) -> None:
    """The refund is unknown again, or pending if the provider had said that much."""
    payment = unit.payment_of(refund)
    observation = moves.observe(
        unit,
        refund,
        source=Source.FINDING,
        outcome=Sighting.NO_ANSWER,
        summary="Two people retracted the finding.",
        asked_at=retraction.proposed_at,
        body={"finding": retraction.finding_id, "retraction": retraction.pk},
    )
    proof = payment.proof_of(refund)
    if proof and proof.by_finding:
        proof.changed_at, proof.observation_id = unit.now, observation.pk
    if proof and refund.state == State.SUCCEEDED:
        journal.post(unit, EntryKind.REVERSAL, provider_refund=proof, refund=refund)
    was_pending = Event.objects.filter(refund=refund.pk, state=State.PENDING)
    acknowledged = set(was_pending.values_list("snapshot__provider_refund_id", flat=True))
    for provider_refund in payment.provider_refunds_for(refund):
        if provider_refund.by_finding and provider_refund.provider_id in acknowledged:
            provider_refund.status, provider_refund.by_finding, provider_refund.has_succeeded = (
                Status.PENDING,
                False,
                False,
            )
        if provider_refund.by_finding:  # Only people ever spoke of it.
            (
                provider_refund.refund_id,
                provider_refund.marker,
                provider_refund.has_succeeded,
                provider_refund.overruled,
            ) = None, "", False, True
        elif (
            provider_refund is proof and provider_refund.marker != refund.key
        ):  # It is an outside refund again.
            provider_refund.refund_id = None
        else:
            provider_refund.overruled = False
    # People may have settled with the customer since, so a replay must not make the refund now.
    refund.replay_until = refund.replay_until and min(refund.replay_until, unit.now)
    # The event still names the provider refund, so that the month close can net it off.
    moves.move(unit, refund, Trigger.RETRACTED, actor=actor)
    refund.provider_refund_id, refund.has_succeeded = "", False
    evidence.settle(unit, payment)
