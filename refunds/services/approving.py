"""Decisions about a refund: approve, reject, release and cancel."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from refunds.audit import DESK
from refunds.domain import approval, concerns
from refunds.domain.concerns import ACCEPTED_BY_APPROVING, ACCEPTED_BY_RELEASING, Concern
from refunds.domain.errors import Conflict, NotAllowed
from refunds.domain.money import Money
from refunds.domain.roles import Role
from refunds.domain.states import LIVE, State, Trigger, next_state
from refunds.domain.text import clean_text
from refunds.models import Approval, Decision, Refund, User
from refunds.services import lookups
from refunds.store import aliases, daily_total, moves, restores, schedule
from refunds.store.commit import commit_on
from refunds.store.concerns import refresh_one
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork
from refunds.users.access import (
    require_person,
    require_role,
    require_theirs,
    why_not_theirs_to_cancel,
)


def approve_refund(
    *, refund_id: UUID, actor: User, note: str = "", seen: Collection[str] | None = None
) -> Refund:
    """`seen` is the tokens of the concerns that the approver was shown.

    None stands for those that the refund showed before this call.
    """
    require_person(actor, Role.APPROVER)
    note = clean_text(note, field="note")
    known_before: list[str] = []

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        _require_bystander(unit.payment_of(refund), refund, actor)
        was_adopted = refund.state in LIVE and refund.approved_at is None
        is_repeat = refund.approvals_given and _has_decided(refund, actor, Decision.APPROVED)
        if not was_adopted and not is_repeat:
            # A caller who does not say what they saw cannot have seen what this call finds.
            shown = known_before if seen is None else seen
            add_approval(unit, refund, actor=actor, note=note, seen=shown)
        return refund

    def step_if_read(unit: UnitOfWork, refund: Refund) -> Refund | None:
        known_before[:] = refund.concerns
        return None if seen is None and _awaits_reading(unit, refund) else step(unit, refund)

    def step_with_reading(unit: UnitOfWork, refund: Refund) -> Refund:
        lookups.record(unit, refund, lookup)
        return step(unit, refund)

    if approved := commit_on(refund_id, step_if_read):
        return approved
    # This approval has outrun the worker, and must still be given on a payment that was read.
    lookup = lookups.read(lookups.read_unclaimed(refund_id))
    return commit_on(refund_id, step_with_reading)


def _awaits_reading(unit: UnitOfWork, refund: Refund) -> bool:
    payment = unit.payment_of(refund)
    is_unread = refund.state == State.AWAITING_APPROVAL and refund.last_evidence_at is None
    can_be_read = payment.account.is_configured and not payment.account.read_trouble
    return is_unread and can_be_read and payment.capabilities.has_lookup


def add_approval(
    unit: UnitOfWork, refund: Refund, *, actor: User, note: str, seen: Collection[str]
) -> None:
    """For a caller that knows this person has not approved this refund before."""
    require_person(actor, Role.APPROVER)
    payment = unit.payment_of(refund)
    _require_bystander(payment, refund, actor)
    next_state(refund.state, Trigger.APPROVED)
    refresh_one(unit, payment, refund)
    refund.accepted_by = concerns.with_acceptance(refund, actor.pk, ACCEPTED_BY_APPROVING, seen)
    refund.approvals_given += 1
    _record(unit, refund, Decision.APPROVED, actor, note)
    if refund.approvals_given >= refund.approvals_needed:
        _become_approved(unit, refund, actor)
    else:
        unit.audit(refund, "approval_added", actor=actor, after=_tally(refund))


def approve_by_policy(unit: UnitOfWork, refund: Refund) -> None:
    """Approve with no person, if a tier allows it and the day's total has room."""
    room = concerns.room_for_automatic_approval(unit.payment_of(refund), refund)
    if room is None:
        return
    today = daily_total.lock(unit, refund.currency, unit.now)
    if today.amount_minor > room:
        return
    today.amount_minor += refund.amount_minor
    refund.approvals_needed = 0
    _record(unit, refund, Decision.APPROVED, None, "")
    _become_approved(unit, refund, DESK)


def reject_refund(*, refund_id: UUID, actor: User, note: str = "") -> Refund:
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        add_rejection(unit, refund, actor=actor, note=note)
        return refund

    require_person(actor, Role.APPROVER)
    return commit_on(refund_id, step)


def add_rejection(unit: UnitOfWork, refund: Refund, *, actor: User, note: str) -> None:
    require_person(actor, Role.APPROVER)
    if refund.state != State.REJECTED:
        moves.move(unit, refund, Trigger.REJECTED, actor=actor)
        refund.rejected_by, refund.rejection_note = str(actor), note
        _record(unit, refund, Decision.REJECTED, actor, note)
        if unit.payment_of(refund).record.read_at is None:
            aliases.join(unit, unit.payment_of(refund))


def cancel_refund(*, refund_id: UUID, actor: User, note: str = "") -> Refund:
    """Under the same lock as a send, so either this wins and nothing is sent, or it is refused."""
    require_role(actor, Role.REQUESTER, Role.OPERATOR, Role.APPROVER)
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        require_theirs(
            why_not_theirs_to_cancel(actor, unit.payment_of(refund).generations_of(refund))
        )
        if refund.state != State.CANCELLED:
            moves.move(unit, refund, Trigger.CANCELLED, actor=actor, detail={"note": note})
        return refund

    return commit_on(refund_id, step)


def release_refund(
    *, refund_id: UUID, actor: User, note: str = "", seen: Collection[str] | None = None
) -> Refund:
    """Accept the concerns behind a hold. It stays until enough approvers have accepted each."""
    require_person(actor, Role.APPROVER)
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        payment = unit.payment_of(refund)
        _require_bystander(payment, refund, actor)
        if refund.restore_hold and not refund.hold:
            add_restore_release(unit, refund, actor=actor, note=note)
            return refund
        if not refund.hold:
            if _has_decided(refund, actor, Decision.RELEASED):
                return refund
            raise Conflict("not_held", "This refund is not held.")
        shown = set(refund.concerns if seen is None else seen)
        refresh_one(unit, payment, refund)
        if why := why_not_releasable(refund):
            raise Conflict("not_releasable", why)
        if awaits_others(refund, actor):
            if _has_decided(refund, actor, Decision.RELEASED):
                return refund
            raise NotAllowed("already_approved", "It needs an approver other than you.")
        if _lacks_approval_of(refund, actor):
            refund.approvals_given += 1
            _record(unit, refund, Decision.APPROVED, actor, note)
        refund.accepted_by = concerns.with_acceptance(
            refund, actor.pk, ACCEPTED_BY_RELEASING, shown
        )
        _record(unit, refund, Decision.RELEASED, actor, note)
        unit.audit(refund, "released", actor=actor, before={"hold": refund.hold})
        if f"{Concern.RESTORE}:" in shown:
            restores.lift(payment, refund)
        refund.hold = ""
        schedule.at_once(unit, refund)
        return refund

    return commit_on(refund_id, step)


def add_restore_release(unit: UnitOfWork, refund: Refund, *, actor: User, note: str) -> None:
    """In any state. It accepts no other concern, so one of those holds the refund again."""
    _record(unit, refund, Decision.RELEASED, actor, note)
    unit.audit(refund, "released", actor=actor, before={"hold": refund.restore_hold})
    restores.lift(unit.payment_of(refund), refund)
    if refund.hold:
        refund.hold = ""
        schedule.at_once(unit, refund)


def why_not_releasable(refund: Refund) -> str | None:
    for token, sentence in refund.concerns.items():
        if token.startswith(concerns.NEVER_RELEASED):
            return f"It cannot be released. {sentence}"
    return None


def _lacks_approval_of(refund: Refund, person: User) -> bool:
    needs_another = f"{Concern.MORE_APPROVERS}:" in refund.concerns
    return needs_another and not _has_decided(refund, person, Decision.APPROVED)


def awaits_others(refund: Refund, person: User) -> bool:
    """Whether concerns still hold the refund, and this person has done all they can."""
    if refund.restore_hold or _lacks_approval_of(refund, person):
        return False
    tokens = concerns.unaccepted(refund, refund.concerns)
    acceptable = (token for token in tokens if token.startswith(concerns.ACCEPTED_BY_RELEASING))
    return bool(tokens) and all(str(person.pk) in refund.accepted_by.get(t, ()) for t in acceptable)


def is_party_to(payment: PaymentAggregate, refund: Refund, person: User) -> bool:
    """In any generation, so that cancelling and replacing makes nobody their own approver."""
    family = payment.generations_of(refund)
    return any(person.pk in (each.requested_by_id, each.on_behalf_of_id) for each in family)


def _require_bystander(payment: PaymentAggregate, refund: Refund, actor: User) -> None:
    if is_party_to(payment, refund, actor):
        raise NotAllowed(
            "own_request", "You cannot approve a refund that was requested by you or for you."
        )


def _has_decided(refund: Refund, actor: User, decision: Decision) -> bool:
    return Approval.objects.filter(refund=refund.pk, approver=actor, decision=decision).exists()


def _become_approved(unit: UnitOfWork, refund: Refund, actor: object) -> None:
    refund.approved_at = unit.now
    moves.move(unit, refund, Trigger.APPROVED, actor=actor, detail=_tally(refund))


def _tally(refund: Refund) -> dict[str, int]:
    return {"approvals_given": refund.approvals_given, "approvals_needed": refund.approvals_needed}


def _record(
    unit: UnitOfWork, refund: Refund, decision: Decision, actor: User | None, note: str
) -> None:
    payment = unit.payment_of(refund)
    captured, balance = payment.record.captured, payment.balance_beside(refund)
    shown: dict[str, Any] = {
        "read_at": payment.record.read_at,
        "captured": captured.decimal if captured else None,
        "other_refunds": Money(balance.settled + balance.in_doubt, refund.currency).decimal,
        "concerns": list(refund.concerns.values()),
    }
    tier = {k: v for k, v in vars(approval.tier_of(payment, refund)).items() if v is not None}
    unit.add(
        Approval(
            refund_id=refund.pk,
            approver_id=actor.pk if actor else None,
            decision=decision,
            note=note,
            policy={"tier": tier, "approvals_needed": refund.approvals_needed},
            payment_shown=shown,
            created_at=unit.now,
        )
    )
