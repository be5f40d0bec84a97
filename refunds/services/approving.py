"""Decisions about a refund: approve, reject, release and cancel."""

from collections.abc import Collection
from typing import Any
from uuid import UUID

from refunds import clock
from refunds.audit import DESK
from refunds.domain import approval, concerns, decisions, refusals, rights, skew
from refunds.domain.concerns import ACCEPTED_BY_APPROVING, ACCEPTED_BY_RELEASING, Concern
from refunds.domain.errors import Conflict
from refunds.domain.money import Money
from refunds.domain.states import LIVE, State, Trigger, next_state
from refunds.domain.text import clean_text
from refunds.models import Approval, Decision, Refund, User
from refunds.services import lookups
from refunds.store import evidence, limits, moves, restores, schedule
from refunds.store.commit import commit_on
from refunds.store.concerns import refresh_one
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def approve_refund(
    *, refund_id: UUID, actor: User, note: str = "", seen: Collection[str] | None = None
) -> Refund:
    """`seen` is the tokens of the concerns that the approver was shown.

    None stands for those that the refund showed before this call.
    """
    rights.APPROVE.require(actor)
    note = clean_text(note, field="note")
    known_before: list[str] = []

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        _require_approver(unit.payment_of(refund), refund, actor)
        was_adopted = refund.state in LIVE and refund.approved_at is None
        if not was_adopted and not _has_approved(refund, actor):
            # A caller who does not say what they saw cannot have seen what this call finds.
            shown = known_before if seen is None else seen
            add_approval(unit, refund, actor=actor, note=note, seen=shown)
        return refund

    def step_if_read(unit: UnitOfWork, refund: Refund) -> Refund | None:
        known_before[:] = refund.concerns
        return None if seen is None and _awaits_lookup(unit, refund) else step(unit, refund)

    if approved := commit_on(refund_id, step_if_read):
        return approved
    # This approval has outrun the worker, and must still be given on a payment that was read.
    return lookups.commit_after_lookup(refund_id, lambda unit, refund, _: step(unit, refund))


def _awaits_lookup(unit: UnitOfWork, refund: Refund) -> bool:
    payment = unit.payment_of(refund)
    is_unread = refund.state == State.AWAITING_APPROVAL and refund.last_evidence_at is None
    can_be_read = payment.account.is_configured and not payment.account.read_trouble
    return is_unread and can_be_read and payment.capabilities.has_lookup


def add_approval(
    unit: UnitOfWork, refund: Refund, *, actor: User, note: str, seen: Collection[str]
) -> None:
    """For a caller that knows this person has not approved this refund before."""
    rights.APPROVE.require(actor)
    payment = unit.payment_of(refund)
    _require_approver(payment, refund, actor)
    next_state(refund.state, Trigger.APPROVED)
    limits.review_to_approve(unit, refund)
    refresh_one(unit, payment, refund)
    refund.accepted_by = concerns.with_acceptance(refund, actor.pk, ACCEPTED_BY_APPROVING, seen)
    _count_approval(refund, actor)
    refund.approvals_needed = approval.approvals_needed(payment, refund)  # A rule may name others.
    _record(unit, refund, Decision.APPROVED, actor, note)
    if refund.approvals_given >= refund.approvals_needed:
        _become_approved(unit, refund, actor)
    else:
        unit.audit(refund, "approval_added", actor=actor, after=_tally(refund))


def _count_approval(refund: Refund, actor: User) -> None:
    refund.approvals_given += 1
    refund.approved_by = [*refund.approved_by, actor.username.lower()]


def approve_by_policy(unit: UnitOfWork, refund: Refund) -> None:
    """Approve with no person, if a tier allows it and the day's total has room."""
    room = concerns.room_for_automatic_approval(unit.payment_of(refund), refund)
    if room is None:
        limits.review(unit, refund)
        return
    limits.review_to_approve(unit, refund)
    if refund.past_limits:
        return
    if not skew.is_date_certain(unit.account(refund.account_id), unit.now, clock.zone()):
        return  # A wrong date would open a second day's total.
    today = unit.lock_daily_total(refund.currency, unit.now)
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

    rights.REJECT.require(actor)
    return commit_on(refund_id, step)


def add_rejection(unit: UnitOfWork, refund: Refund, *, actor: User, note: str) -> None:
    rights.REJECT.require(actor)
    if refund.state != State.REJECTED:
        moves.move(unit, refund, Trigger.REJECTED, actor=actor)
        _record(unit, refund, Decision.REJECTED, actor, note)
        _say_no(unit, refund, actor, note)


def add_cancellation(unit: UnitOfWork, refund: Refund, *, actor: User, note: str) -> None:
    is_a_no = refusals.cancelling_is_a_no(refund, actor)
    moves.move(unit, refund, Trigger.CANCELLED, actor=actor, detail={"note": note})
    if is_a_no:
        _say_no(unit, refund, actor, note)


def _say_no(unit: UnitOfWork, refund: Refund, actor: User, note: str) -> None:
    refund.rejected_by, refund.rejection_note = str(actor), note
    if unit.payment_of(refund).record.read_at is None:
        evidence.join_aliases(unit, unit.payment_of(refund))


def cancel_refund(*, refund_id: UUID, actor: User, note: str = "") -> Refund:
    """Under the same lock as a send, so either this wins and nothing is sent, or it is refused."""
    rights.CANCEL.require(actor)
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        if refusal := decisions.why_not_canceller(unit.payment_of(refund), refund, actor):
            raise refusal
        if refund.state != State.CANCELLED:
            add_cancellation(unit, refund, actor=actor, note=note)
        return refund

    return commit_on(refund_id, step)


def release_refund(
    *, refund_id: UUID, actor: User, note: str = "", seen: Collection[str] | None = None
) -> Refund:
    """Accept the concerns behind a hold. It stays until enough approvers have accepted each."""
    rights.RELEASE.require(actor)
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, refund: Refund) -> Refund:
        payment = unit.payment_of(refund)
        _require_approver(payment, refund, actor)
        if refund.restore_hold and not refund.hold:
            token = f"{Concern.RESTORE}:"
            if seen is not None and token in refund.concerns and token not in seen:
                raise Conflict("changed", f"Read this before you release it. {refund.restore_hold}")
            add_restore_release(unit, refund, actor=actor, note=note)
            return refund
        if not refund.hold:
            if _has_decided(refund, actor, Decision.RELEASED):
                return refund
            raise Conflict("not_held", "This refund is not held.")
        shown = set(refund.concerns if seen is None else seen)
        refresh_one(unit, payment, refund)
        if why := decisions.why_not_releasable(refund):
            raise Conflict("not_releasable", why)
        approves = adds_approval(refund, actor)
        if refusal := decisions.why_release_adds_nothing(refund, actor, adds_approval=approves):
            if _has_decided(refund, actor, Decision.RELEASED):
                return refund
            raise refusal
        if approves:
            _count_approval(refund, actor)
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


def adds_approval(refund: Refund, person: User) -> bool:
    """Whether the refund lacks approvals, and this person has not given one."""
    return decisions.lacks_approvals(refund) and not _has_approved(refund, person)


def awaits_others(refund: Refund, person: User) -> bool:
    """Whether concerns still hold the refund, and this person has done all they can."""
    adds = adds_approval(refund, person)
    return decisions.why_release_adds_nothing(refund, person, adds_approval=adds) is not None


def _require_approver(payment: PaymentAggregate, refund: Refund, actor: User) -> None:
    if refusal := decisions.why_not_approver(payment, refund, actor):
        raise refusal


def _has_approved(refund: Refund, person: User) -> bool:
    return refund.approvals_given > 0 and _has_decided(refund, person, Decision.APPROVED)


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
    captured, taken = payment.record.captured, payment.taken_up_beside(refund)
    shown: dict[str, Any] = {
        "read_at": payment.record.read_at,
        "captured": captured.decimal if captured else None,
        "other_refunds": Money(taken.total, refund.currency).decimal,
        "concerns": list(refund.concerns.values()),
    }
    tier = {k: v for k, v in vars(approval.tier_of(payment, refund)).items() if v is not None}
    rules = {"rules": refund.approval_rules} if refund.approval_rules else {}
    unit.add(
        Approval(
            refund_id=refund.pk,
            approver_id=actor.pk if actor else None,
            decision=decision,
            note=note,
            policy={"tier": tier, "approvals_needed": refund.approvals_needed, **rules},
            payment_shown=shown,
            created_at=unit.now,
        )
    )
