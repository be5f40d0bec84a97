"""What operators do with a case: own it, note on it, and close it where its kind allows."""

from collections.abc import Callable
from uuid import UUID

from refunds.domain import rights
from refunds.domain.cases import KINDS, STILL_OWED
from refunds.domain.closing import Meaning, Proposal, meaning_of
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.states import spoken
from refunds.domain.text import clean_text
from refunds.models import Case, CaseNote, User
from refunds.queries.rows import get_or_refuse
from refunds.queries.timeline import case_timeline
from refunds.store import adjustments, evidence
from refunds.store.cases import audit_case, withdraw_proposal
from refunds.store.commit import Result, commit
from refunds.store.unit_of_work import UnitOfWork


def assign_case(*, case_id: UUID, actor: User, owner: User | None) -> Case:
    rights.ASSIGN_CASE.require(actor)
    if owner and not rights.OWN_CASE.allows(owner):
        raise InvalidInput("invalid", "An owner must be an operator or approver.", field="owner")

    def step(unit: UnitOfWork, case: Case) -> Case:
        if not case.is_open:
            raise Conflict("wrong_state", "This case is closed.")
        if case.owner_id != (owner.pk if owner else None):
            case.owner_id = owner.pk if owner else None
            audit_case(unit, case, "case_assigned", actor=actor, owner=str(owner or ""))
        return case

    return _commit_on_case(case_id, step)


def add_note(*, case_id: UUID, actor: User, text: str) -> CaseNote:
    rights.NOTE_CASE.require(actor)
    text = clean_text(text, field="note", required=True)
    return _commit_on_case(case_id, lambda unit, case: _add_note(unit, case, actor, text))


def close_case(
    *,
    case_id: UUID,
    actor: User,
    resolution: str = "",
    note: str = "",
    seen: str | None = None,
    needs_note: bool = False,
) -> Case:
    """Where two people are needed, the first call proposes, and another person's call closes.

    `seen` is the case's `version` as the person saw it. A note that comes too late is kept.
    """
    rights.CLOSE_CASE.require(actor)
    call = Proposal(str(actor), resolution, clean_text(note, field="note"))

    def step(unit: UnitOfWork, case: Case) -> Case | str:
        has_seen = None if seen is None else seen == case.version
        waiting = _proposal_on(case)
        if waiting is None and has_seen is not False:
            rights.PROPOSE_CLOSING.require(actor)
        rule = KINDS[case.kind].by_hand
        if rule is None:
            message = f"A case of the kind {case.kind} closes by itself, never by hand."
            raise Conflict("not_closable", message)
        if not case.is_open:
            if actor.pk != case.seconded_by_id:
                _keep_note(unit, case, actor, call.note)
            return case if resolution in ("", case.resolution) else how_it_stands(case)
        only_choice = rule.resolutions[0] if len(rule.resolutions) == 1 else ""
        chosen = resolution or case.resolution or only_choice
        if chosen not in rule.resolutions and (chosen or has_seen is not False):
            message = f"The resolution must be {' or '.join(rule.resolutions)}."
            raise InvalidInput("invalid", message, field="resolution")
        if rule.people == 2:
            rights.CONFIRM.require(actor)
        match meaning_of(
            call,
            waiting=waiting,
            has_seen=has_seen,
            may_propose=rights.PROPOSE_CLOSING.allows(actor),
            withdrawn_by=_withdrawn_by(case),
        ):
            case Meaning.REPEATS:
                return case
            case Meaning.OUT_OF_DATE:
                kept = " Your note is in the timeline." if call.note else ""
                _keep_note(unit, case, actor, call.note)
                return f"The case is still open. {how_it_stands(case)}{kept}"
            case Meaning.AGREES:
                case.seconded_by_id = actor.pk
            case Meaning.PROPOSES:
                case.closing_note = clean_text(note, field="note", required=needs_note)
                case.resolution, case.closed_by_id = chosen, actor.pk
        if case.kind in STILL_OWED:
            adjustments.require_closable(unit, case)
        is_agreed = rule.people == 1 or case.seconded_by_id is not None
        action = "case_closed" if is_agreed else "close_proposed"
        audit_case(unit, case, action, actor=actor, resolution=chosen, note=call.note)
        if is_agreed:
            case.closed_at = unit.now
            if rule.accepts_refund and case.payment_id:
                for row in unit.payment(case.payment_id).provider_refunds:
                    row.is_accepted |= row.pk == case.provider_refund_id
                evidence.settle(unit, unit.payment(case.payment_id))
            if case.kind in STILL_OWED:
                adjustments.settle_by_closing(unit, case, actor=actor)
        return case

    outcome = _commit_on_case(case_id, step)
    if isinstance(outcome, str):  # Raised after the commit, so that the note is not rolled back.
        raise Conflict("changed", outcome)
    return outcome


def withdraw_closing(*, case_id: UUID, actor: User, seen: str | None = None) -> Case:
    """Turn down a proposal to close, one's own or another's."""
    rights.DISMISS.require(actor)

    def step(unit: UnitOfWork, case: Case) -> Case:
        if not case.is_open:
            raise Conflict("wrong_state", f"This case is closed as {spoken(case.resolution)}.")
        if case.closed_by_id:
            if seen not in (None, case.version):
                raise Conflict("changed", f"Nothing was turned down. {how_it_stands(case)}")
            withdraw_proposal(unit, case, actor=actor)
        return case

    return _commit_on_case(case_id, step)


def how_it_stands(case: Case) -> str:
    """For somebody whose view of the case may be out of date."""
    if proposal := _proposal_on(case):
        if not case.is_open:
            return f"{proposal.by} had closed it already, as {spoken(case.resolution)}."
        reason = f" ({proposal.note})" if proposal.note else ""
        return f"As it stands, {proposal}{reason}. Agree to that, or turn it down first."
    if not case.is_open:
        return f"It had closed by itself. {case.closing_note}".strip()
    if _withdrawn_by(case):
        return "The proposal to close it was turned down. A new one needs its own note."
    return f"It has changed, and now says: {case.summary}"


def _proposal_on(case: Case) -> Proposal | None:
    if case.closed_by_id is None:
        return None
    # Not through `case.closed_by`, which would cache a person whom this commit may take off.
    return Proposal(str(User.objects.get(pk=case.closed_by_id)), case.resolution, case.closing_note)


def _withdrawn_by(case: Case) -> list[str]:
    return [entry.actor for entry in case_timeline(case) if entry.action == "close_withdrawn"]


def _keep_note(unit: UnitOfWork, case: Case, actor: User, text: str) -> None:
    is_own_reason = (case.closed_by_id, case.closing_note) == (actor.pk, text)
    if text and not is_own_reason and not case.notes.filter(author=actor, text=text).exists():
        _add_note(unit, case, actor, text)


def _add_note(unit: UnitOfWork, case: Case, actor: User, text: str) -> CaseNote:
    note = CaseNote(case_id=case.pk, author_id=actor.pk, text=text, created_at=unit.now)
    audit_case(unit, case, "note_added", actor=actor, note=note.pk)
    return unit.add(note)


def _commit_on_case(case_id: UUID, step: Callable[[UnitOfWork, Case], Result]) -> Result:
    def locked(unit: UnitOfWork) -> Result:
        found = get_or_refuse(Case, pk=case_id)
        if found.payment_id is None:
            return step(unit, unit.lock(Case, case_id))
        return step(unit, next(c for c in unit.payment(found.payment_id).cases if c.pk == case_id))

    return commit(locked)
