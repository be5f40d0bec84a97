"""Approves, rejects or cancels a batch. The decision is stored, then applied a chunk at a time."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from uuid import UUID

from django.db.models import OuterRef, QuerySet, Subquery

from refunds import clock, jobs
from refunds.domain import rights
from refunds.domain.concerns import Concern
from refunds.domain.decisions import require_batch_approver
from refunds.domain.errors import Conflict, NotAllowed
from refunds.domain.states import UNSENT, State
from refunds.domain.text import clean_identifier, clean_text
from refunds.models import Batch, BatchDecision, Refund, User
from refunds.models.batch import Verdict
from refunds.queries import batches
from refunds.services import approving
from refunds.services.batches.rows import in_chunks
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

_NOTHING_LEFT = {
    Verdict.APPROVED: "No refund of this batch awaits your approval.",
    Verdict.REJECTED: "No refund of this batch awaits approval.",
    Verdict.CANCELLED: "No refund of this batch is still unsent.",
}


def approve_batch(
    *, batch_id: UUID, actor: User, note: str = "", seen: Collection[str] = ()
) -> Batch:
    """`seen` is the ids of the exceptions that the approver accepts. Any other holds its refund."""
    rights.APPROVE.require(actor)
    require_batch_approver(actor, batches.get(batch_id).requested_by_id)
    tokens: dict[str, list[str]] = defaultdict(list)
    for exception_id in seen:
        refund_id, _, token = clean_identifier(exception_id, field="seen").partition("/")
        tokens[refund_id].append(token)
    return _decide(batch_id, Verdict.APPROVED, actor, note, seen=dict(tokens))


def reject_batch(*, batch_id: UUID, actor: User, note: str = "") -> Batch:
    """Those of its refunds that still await approval."""
    rights.REJECT.require(actor)
    return _decide(batch_id, Verdict.REJECTED, actor, note, seen={})


def cancel_batch(*, batch_id: UUID, actor: User, note: str = "") -> Batch:
    """Those of its refunds that are still unsent."""
    rights.CANCEL.require(actor)
    requester = batches.get(batch_id).requested_by_id
    if refusal := rights.CANCEL.why_not_theirs(actor, [requester], "cancel"):
        raise refusal
    return _decide(batch_id, Verdict.CANCELLED, actor, note, seen={})


def due_decisions() -> QuerySet[BatchDecision]:
    return BatchDecision.objects.filter(finished_at=None).select_related("actor").order_by("pk")


def carry_out(decision: BatchDecision, *, may_go_on: Callable[[], bool]) -> None:
    """Applies one chunk, and more while `may_go_on`. Safe to run twice, or to kill."""
    # Approved before awaiting, then as they are sent: a cancellation takes what would go next.
    in_order = _remaining(decision, batch=decision.batch_id).order_by(
        "state", "next_action_at", "pk"
    )
    ids = list(in_order.values_list("pk", flat=True))
    try:
        for number, chunk in enumerate(in_chunks(ids)):
            if number and not may_go_on():
                return
            if not commit(partial(_apply, decision=decision, ids=chunk)):
                return
    except NotAllowed as refusal:
        _finish(pk=decision.pk, because=f"{decision.actor} may no longer do so. {refusal.message}")
        return
    # A refund that is being sent returns to `approved` if the provider turns the call away.
    unsettled = Refund.objects.filter(batch=decision.batch_id, state__in=[*UNSENT, State.SENDING])
    if decision.verdict != Verdict.CANCELLED or not unsettled.exists():
        _finish(pk=decision.pk)


def _decide(
    batch_id: UUID, verdict: Verdict, actor: User, note: str, *, seen: dict[str, list[str]]
) -> Batch:
    batch = batches.get(batch_id)
    note = clean_text(note, field="note")
    decision = BatchDecision(batch=batch, actor=actor, verdict=verdict, note=note, seen=seen)

    def step(unit: UnitOfWork) -> bool:
        unit.lock(Batch, batch.pk)
        earlier = batch.decisions.filter(verdict=verdict, actor=actor, stopped_because="")
        if earlier.exists():
            return False
        if not _remaining(decision, batch=batch).exists():
            raise Conflict("wrong_state", _NOTHING_LEFT[verdict])
        if verdict != Verdict.APPROVED:
            _finish(batch=batch, verdict=Verdict.APPROVED, because=f"The batch was {verdict}.")
        elif batch.decisions.exclude(verdict=Verdict.APPROVED).filter(stopped_because="").exists():
            raise Conflict("wrong_state", "This batch was rejected or cancelled.")
        decision.created_at = unit.now
        decision.save(force_insert=True)
        after = {"note": decision.note, "exceptions_accepted": sum(map(len, seen.values()))}
        unit.audit(f"batch:{batch.pk}", verdict, actor=actor, after=after)
        return True

    if commit(step):
        carry_out(decision, may_go_on=lambda: False)
        if due_decisions().exists():  # Too many refunds for one web request.
            jobs.enqueue("batch_decisions")
    return batch


def _remaining(decision: BatchDecision, **which: object) -> QuerySet[Refund]:
    if decision.verdict == Verdict.APPROVED:
        return batches.approvable_by(decision.actor).filter(**which)
    states = UNSENT if decision.verdict == Verdict.CANCELLED else [State.AWAITING_APPROVAL]
    return Refund.objects.filter(state__in=states, **which)


def _apply(unit: UnitOfWork, *, decision: BatchDecision, ids: list[UUID]) -> bool:
    """Gives whether the decision still stands."""
    unit.lock_refunds(ids)
    locked = unit.lock(BatchDecision, decision.pk)
    if locked.finished_at:
        return False
    actor, note = User.objects.get(pk=decision.actor_id), decision.note
    # Row by row: PostgreSQL takes a new batch for a small one, and would read it for each chunk.
    if_remaining = Subquery(_remaining(decision, pk=OuterRef("pk")).values("pk"))
    for pk in filter(None, Refund.objects.filter(pk__in=ids).values_list(if_remaining, flat=True)):
        refund = unit.refund(pk)
        if decision.verdict == Verdict.CANCELLED:
            approving.add_cancellation(unit, refund, actor=actor, note=note)
        elif decision.verdict == Verdict.REJECTED:
            approving.add_rejection(unit, refund, actor=actor, note=note)
        else:
            seen = list(decision.seen.get(str(pk), ()))
            if batches.EARLIER_REJECTIONS in decision.seen:
                family = unit.payment_of(refund).generations_of(refund)
                seen += [f"{Concern.REFUSED}:{each.pk}" for each in family]
            approving.add_approval(unit, refund, actor=actor, note=note, seen=seen)
        locked.applied += 1
    return True


def _finish(*, because: str = "", **which: object) -> None:
    due_decisions().filter(**which).update(finished_at=clock.now(), stopped_because=because)
