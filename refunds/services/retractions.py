"""Taking back a confirmed finding: one person proposes it, and another confirms."""

from uuid import UUID

from refunds.domain import rights
from refunds.domain.errors import Conflict, NotAllowed
from refunds.domain.findings import why_not_retractable
from refunds.domain.text import clean_text
from refunds.models import Finding, Refund, Retraction, User
from refunds.queries.rows import get_or_refuse
from refunds.services import lookups
from refunds.store import findings
from refunds.store.commit import commit_on
from refunds.store.unit_of_work import UnitOfWork


def propose_retraction(*, finding_id: UUID, actor: User, note: str) -> Retraction:
    rights.PROPOSE_RETRACTION.require(actor)
    note = clean_text(note, field="note", required=True)

    def step(unit: UnitOfWork, refund: Refund) -> Retraction:
        finding = get_or_refuse(Finding, pk=finding_id)
        earlier = finding.retraction
        if earlier and (earlier.proposed_by_id, earlier.note) == (actor.pk, note):
            return earlier
        if why := why_not_retractable(unit.payment_of(refund), refund, finding):
            raise Conflict("not_retractable", why)
        if earlier:
            message = f"{earlier.proposed_by} has proposed that already. Confirm or dismiss it."
            raise Conflict("changed", message)
        after = {"finding": finding_id, "note": note}
        unit.audit(refund, "retraction_proposed", actor=actor, after=after)
        return unit.add(
            Retraction(
                finding_id=finding_id, note=note, proposed_by_id=actor.pk, proposed_at=unit.now
            )
        )

    return commit_on(get_or_refuse(Finding, pk=finding_id).refund_id, step)


def confirm_retraction(*, retraction_id: UUID, actor: User) -> Retraction:
    """Looks up once more first: the provider may have settled the matter."""
    rights.CONFIRM.require(actor)
    found = get_or_refuse(Retraction, pk=retraction_id)
    if found.proposed_by_id == actor.pk:
        raise NotAllowed("own_finding", "Another person must confirm your retraction.")
    if found.confirmed_at:
        return found
    lookup = lookups.read(lookups.read_unclaimed(found.finding.refund_id))

    def step(unit: UnitOfWork, refund: Refund) -> Retraction | str:
        retraction = unit.lock(Retraction, retraction_id)
        lookups.record(unit, refund, lookup)
        if retraction.confirmed_at:
            return retraction
        if retraction.dismissed_at:
            return "This retraction was dismissed."
        finding = get_or_refuse(Finding, pk=retraction.finding_id)
        if why := why_not_retractable(unit.payment_of(refund), refund, finding):
            return why
        retraction.confirmed_by_id, retraction.confirmed_at = actor.pk, unit.now
        unit.audit(refund, "retraction_confirmed", actor=actor, after={"finding": finding.pk})
        findings.undo(unit, refund, retraction, actor=actor)
        return retraction

    outcome = commit_on(found.finding.refund_id, step)
    if isinstance(outcome, str):  # Raised only now, so that the lookup stays on the record.
        raise Conflict("not_retractable", outcome)
    return outcome


def dismiss_retraction(*, retraction_id: UUID, actor: User) -> Retraction:
    rights.DISMISS.require(actor)

    def step(unit: UnitOfWork, refund: Refund) -> Retraction:
        retraction = unit.lock(Retraction, retraction_id)
        if retraction.confirmed_at:
            raise Conflict("wrong_state", "This retraction has been confirmed.")
        if retraction.dismissed_at is None:
            retraction.dismissed_at = unit.now
            after = {"finding": retraction.finding_id}
            unit.audit(refund, "retraction_dismissed", actor=actor, after=after)
        return retraction

    return commit_on(get_or_refuse(Retraction, pk=retraction_id).finding.refund_id, step)
