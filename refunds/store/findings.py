"""What a confirmed finding does to its refund, and how a retraction undoes it."""

from datetime import timedelta

from refunds.domain import repairs
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.domain.payment import is_as_asked
from refunds.domain.states import State, Trigger, spoken
from refunds.models import Claim, EntryKind, Event, Finding, Refund, Retraction, Sighting, User
from refunds.store import evidence, journal, moves, retractions
from refunds.store.unit_of_work import UnitOfWork

FOLLOWED_FOR = timedelta(days=30)  # The provider may yet prove the finding wrong.


def apply(unit: UnitOfWork, refund: Refund, finding: Finding, *, actor: User) -> None:
    payment, is_made = unit.payment_of(refund), finding.outcome == Claim.MADE
    summary = f"Two people found that the refund was {spoken(finding.outcome)}."
    outcome = Sighting.FOUND if is_made else Sighting.MISSED
    observation = moves.observe(unit, refund, Source.FINDING, outcome, summary, finding.recorded_at)
    observation.body = {"finding": finding.pk}
    refund.follow_until = unit.now + FOLLOWED_FOR
    if not is_made and (awaited := repairs.awaited_by(payment, refund)):
        for row in awaited:
            row.failure_is_final = True  # The refund has failed already, so its state stays.
        return
    named = payment.provider_refund(finding.provider_refund_id)
    for row in payment.provider_refunds_for(refund):
        row.overruled |= row is not named and is_as_asked(row, refund)
    if not is_made:
        moves.move(unit, refund, Trigger.FOUND_NOT_MADE, actor=actor, failure=summary)
    elif named and named.refund_id is None and not named.by_finding:
        named.refund_id = refund.pk  # It has lost its marker. Its status is the provider's to say.
        evidence.settle(unit, payment)
    else:
        if named:
            named.refund_id = refund.pk
        observed = ObservedRefund(
            id=finding.provider_refund_id,
            payment_id="",
            marker=refund.key,
            money=refund.money,
            status=Status.SUCCEEDED,
            # The provider's last word stays, for a retraction to go back to.
            provider_status=named.provider_status if named and payment.awaits_repair(named) else "",
        )
        origin = evidence.Origin(Source.FINDING, unit.now, payment, observation)
        evidence.take(unit, refund.account_id, [observed], origin)


def undo(unit: UnitOfWork, refund: Refund, retraction: Retraction, *, actor: User) -> None:
    """The refund is unknown again, or as the provider had last shown it."""
    payment = unit.payment_of(refund)
    summary, asked_at = "Two people retracted the finding.", retraction.proposed_at
    observation = moves.observe(unit, refund, Source.FINDING, Sighting.NO_ANSWER, summary, asked_at)
    observation.body = {"finding": retraction.finding_id, "retraction": retraction.pk}
    proof = payment.proof_of(refund)
    if proof and proof.failure_is_final:
        proof.failure_is_final = False
        return
    if proof and proof.by_finding:
        proof.changed_at, proof.observation_id = unit.now, observation.pk
    if proof and refund.state == State.SUCCEEDED:
        journal.post(unit, EntryKind.REVERSAL, proof, refund)
    was_pending = Event.objects.filter(refund=refund.pk, state=State.PENDING)
    acknowledged = set(was_pending.values_list("snapshot__provider_refund_id", flat=True))
    for row in payment.provider_refunds_for(refund):
        if row.by_finding and row.provider_status in payment.capabilities.repairable_failures:
            row.status, row.by_finding = Status.FAILED, False
        if row.by_finding and row.provider_id in acknowledged:
            row.status, row.by_finding, row.has_succeeded = Status.PENDING, False, False
        if row.by_finding:  # The provider never showed it, so it now counts for nothing.
            row.refund_id, row.marker, row.has_succeeded, row.overruled = None, "", False, True
        elif row is proof and row.marker != refund.key:  # It is an outside refund again.
            row.refund_id = None
        else:
            row.overruled = False
    retractions.make_unknown(unit, refund, actor=actor)
    evidence.settle(unit, payment)
