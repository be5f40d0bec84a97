"""What operators do with a case: own it, note on it, and close it where its kind allows."""

from collections.abc import Callable
from typing import TypeVar
from uuid import UUID

from refunds.domain.cases import CLOSABLE_BY_HAND, CaseKind
from refunds.domain.errors import Conflict, InvalidInput, NotFound
from refunds.domain.roles import Role
from refunds.domain.states import spoken
from refunds.domain.text import clean_text
from refunds.models import Case, CaseNote, User
from refunds.operations.access import require_person, require_role
from refunds.transitions.cases import audit_case
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit

Result = TypeVar("Result")
_ACCEPTS_ITS_REFUND = (
    CaseKind.OUTSIDE_REFUND,
    CaseKind.DUPLICATE,
    CaseKind.MISMATCH,
    CaseKind.UNMATCHED_REPORT_ROW,
)


def assign_case(*, case_id: UUID, actor: User, owner: User | None) -> Case:
    require_role(actor, Role.OPERATOR)
    if owner and (owner.is_service or not owner.has_role(Role.OPERATOR, Role.APPROVER)):
        raise InvalidInput("invalid", "An owner must be an operator or approver.", field="owner")

    def step(unit: Unit, case: Case) -> Case:
        if not case.is_open:
            raise Conflict("wrong_state", "This case is closed.")
        if case.owner_id != (owner.pk if owner else None):
            case.owner_id = owner.pk if owner else None
            audit_case(unit, case, "case_assigned", actor=actor, owner=str(owner or ""))
        return case

    return _commit_on_case(case_id, step)


def add_note(*, case_id: UUID, actor: User, text: str) -> CaseNote:
    require_role(actor, Role.OPERATOR)
    text = clean_text(text, field="note", required=True)

    def step(unit: Unit, case: Case) -> CaseNote:
        note = CaseNote(case_id=case.pk, author_id=actor.pk, text=text, created_at=unit.now)
        audit_case(unit, case, "note_added", actor=actor, note=note.pk)
        return unit.add(note)

    return _commit_on_case(case_id, step)


def close_case(*, case_id: UUID, actor: User, resolution: str = "", note: str = "") -> Case:
    """Where two people are needed, the first call proposes, and another person's call closes."""
    require_role(actor, Role.OPERATOR, Role.APPROVER)
    note = clean_text(note, field="note")

    def step(unit: Unit, case: Case) -> Case:
        is_seconding = case.closed_by_id not in (None, actor.pk)
        if not is_seconding or resolution not in ("", case.resolution):
            require_role(actor, Role.OPERATOR)
        rule = CLOSABLE_BY_HAND.get(case.kind)
        if rule is None:
            message = f"A case of the kind {case.kind} closes by itself, never by hand."
            raise Conflict("not_closable", message)
        if not case.is_open:
            return case
        only_choice = rule.resolutions[0] if len(rule.resolutions) == 1 else ""
        chosen = resolution or case.resolution or only_choice
        if chosen not in rule.resolutions:
            message = f"The resolution must be {' or '.join(rule.resolutions)}."
            raise InvalidInput("invalid", message, field="resolution")
        if rule.people == 2:
            require_person(actor, Role.OPERATOR, Role.APPROVER)
        if is_seconding and chosen == case.resolution:
            case.seconded_by_id = actor.pk
        elif (case.closed_by_id, case.resolution) == (actor.pk, chosen):
            return case
        else:
            case.resolution, case.closing_note, case.closed_by_id = chosen, note, actor.pk
        is_agreed = rule.people == 1 or case.seconded_by_id is not None
        action = "case_closed" if is_agreed else "close_proposed"
        audit_case(unit, case, action, actor=actor, resolution=chosen, note=note)
        if is_agreed:
            case.closed_at = unit.now
            _accept_provider_refund(unit, case)
        return case

    return _commit_on_case(case_id, step)


def withdraw_closing(*, case_id: UUID, actor: User) -> Case:
    """Turn down a proposal to close, one's own or another's."""
    require_role(actor, Role.OPERATOR, Role.APPROVER)

    def step(unit: Unit, case: Case) -> Case:
        if not case.is_open:
            raise Conflict("wrong_state", f"This case is closed as {spoken(case.resolution)}.")
        if case.closed_by_id:
            audit_case(unit, case, "close_withdrawn", actor=actor, resolution=case.resolution)
            case.resolution, case.closing_note, case.closed_by_id = "", "", None
        return case

    return _commit_on_case(case_id, step)


def _accept_provider_refund(unit: Unit, case: Case) -> None:
    """The money did leave, so from now on the books show it."""
    if case.kind in _ACCEPTS_ITS_REFUND and case.payment_id:
        for made in unit.file(case.payment_id).provider_refunds:
            made.is_accepted |= made.pk == case.provider_refund_id


def _commit_on_case(case_id: UUID, step: Callable[[Unit, Case], Result]) -> Result:
    def locked(unit: Unit) -> Result:
        found = Case.objects.filter(pk=case_id).first()
        if found is None:
            raise NotFound("not_found", "There is no such case.")
        if found.payment_id is None:
            return step(unit, unit.lock(Case, case_id))
        return step(unit, next(c for c in unit.file(found.payment_id).cases if c.pk == case_id))

    return commit(locked)
