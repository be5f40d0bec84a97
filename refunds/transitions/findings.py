"""What a confirmed finding does to its refund, and how a retraction undoes it."""

from datetime import timedelta

from refunds.domain.evidence import SeenRefund, Source, Status
from refunds.domain.states import State, Trigger, spoken
from refunds.models import Claim, EntryKind, Event, Finding, Refund, Retraction, Sighting, User
from refunds.transitions import books, evidence, moves
from refunds.transitions.payment_file import PaymentFile, is_as_asked
from refunds.transitions.unit import Unit

FOLLOWED_FOR = timedelta(days=30)  # The provider may yet prove the finding wrong.


def apply(unit: Unit, refund: Refund, finding: Finding, *, actor: User) -> None:
    file, is_made = unit.file_of(refund), finding.outcome == Claim.MADE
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
    named = file.provider_refund(finding.provider_refund_id)
    for made in file.made_for(refund):
        made.overruled |= made is not named and is_as_asked(made, refund)
    if not is_made:
        moves.move(unit, refund, Trigger.FOUND_NOT_MADE, actor=actor, failure=summary)
    elif named and named.refund_id is None and not named.by_finding:
        named.refund_id = refund.pk  # It has lost its marker. Its status is the provider's to say.
        evidence.settle(unit, file)
    else:
        if named:
            named.refund_id = refund.pk
        seen = SeenRefund(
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
            near=file,
            observation=observation,
        )


def rests_on(file: PaymentFile, refund: Refund, finding: Finding) -> bool:
    """Whether only this finding, and no word of the provider's, gives the refund its state."""
    proof = file.proof_of(refund)
    if finding.outcome == Claim.NOT_MADE:
        return refund.state == State.FAILED and proof is None
    if proof is None or proof.provider_id != finding.provider_refund_id:
        return False
    return proof.by_finding or proof.marker != refund.key


def undo(unit: Unit, refund: Refund, retraction: Retraction, *, actor: User) -> None:
    """The refund is unknown again, or pending if the provider had said that much."""
    file = unit.file_of(refund)
    observation = moves.observe(
        unit,
        refund,
        source=Source.FINDING,
        outcome=Sighting.NO_ANSWER,
        summary="Two people retracted the finding.",
        asked_at=retraction.proposed_at,
        body={"finding": retraction.finding_id, "retraction": retraction.pk},
    )
    proof = file.proof_of(refund)
    if proof and proof.by_finding:
        proof.changed_at, proof.observation_id = unit.now, observation.pk
    if proof and refund.state == State.SUCCEEDED:
        books.post(unit, EntryKind.REVERSAL, made=proof, refund=refund)
    was_pending = Event.objects.filter(refund=refund.pk, state=State.PENDING)
    acknowledged = set(was_pending.values_list("snapshot__provider_refund_id", flat=True))
    for made in file.made_for(refund):
        if made.by_finding and made.provider_id in acknowledged:
            made.status, made.by_finding, made.has_succeeded = Status.PENDING, False, False
        if made.by_finding:  # Only people ever spoke of it.
            made.refund_id, made.marker, made.has_succeeded, made.overruled = None, "", False, True
        elif made is proof and made.marker != refund.key:  # It is an outside refund again.
            made.refund_id = None
        else:
            made.overruled = False
    # People may have settled with the customer since, so a replay must not make the refund now.
    refund.replay_until = refund.replay_until and min(refund.replay_until, unit.now)
    # The event still names the provider refund, so that the month close can net it off.
    moves.move(unit, refund, Trigger.RETRACTED, actor=actor)
    refund.provider_refund_id, refund.has_succeeded = "", False
    evidence.settle(unit, file)
