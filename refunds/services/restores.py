"""After a restore, each unsettled reference waits until an approver releases it."""

from collections.abc import Collection, Sequence
from functools import partial
from uuid import UUID

from django.db.models import F, QuerySet
from more_itertools import chunked

from refunds.domain import decisions, rights
from refunds.domain.restores import IN_THE_BACKUP, is_unsettled
from refunds.domain.text import clean_text
from refunds.models import Account, Approval, Decision, Refund, User
from refunds.queries import restores as queries
from refunds.services import approving
from refunds.store import restores
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

IN_ONE_COMMIT = 250
_UNCHANGED = "The database that was replaced had it the same way."
_RELEASE_VOID = "Whoever released it may no longer approve."


def hold_unsettled(*, unchanged: Collection[str] = ()) -> None:
    """`unchanged` is the folded references on which the replaced database agreed with this one."""

    def step(unit: UnitOfWork, payments: Sequence[UUID]) -> None:
        unit.lock_payments(payments)
        found = [r for each in unit.payments for r in each.refunds if is_unsettled(each, r)]
        lost = restores.lost_summaries(found)
        for refund in found:
            name = refund.folded_reference
            known = lost.get(name) or (_UNCHANGED if name in unchanged else "")
            restores.hold(unit, refund, f"{IN_THE_BACKUP} {known}".strip())

    for some in chunked(queries.payments_with_unsettled_refunds(), IN_ONE_COMMIT):
        commit(partial(step, payments=some))


def hold_for_waits_of_older_release() -> None:
    """Release 0.1.0 held nothing, and a desk may be upgraded while it waits."""
    waiting = Account.objects.filter(restored_at__isnull=False, last_restored_at=None)
    if waiting.update(last_restored_at=F("restored_at")):
        hold_unsettled()


def release_references(*, refund_ids: Sequence[UUID], actor: User, note: str = "") -> list[Refund]:
    """Lifts the restore's hold and no other. Gives those that it released.

    It passes over the actor's own requests, and any that no longer needs a release.
    """
    rights.RELEASE.require(actor)
    note = clean_text(note, field="note")

    def step(unit: UnitOfWork, ids: Sequence[UUID]) -> list[Refund]:
        unit.lock_refunds(ids)
        released = []
        for refund in map(unit.refund, ids):
            payment = unit.payment_of(refund)
            if refund.restore_hold and not decisions.why_not_approver(payment, refund, actor):
                approving.add_restore_release(unit, refund, actor=actor, note=note)
                released.append(refund)
        return released

    parts = chunked(refund_ids, IN_ONE_COMMIT)
    return [each for some in parts for each in commit(partial(step, ids=some))]


def void_releases_of_former_approvers(name: str) -> None:
    """A backup brings back people who had been disabled. Disabling them again undoes their work."""

    def step(unit: UnitOfWork, ids: Sequence[UUID]) -> None:
        unit.lock_refunds(ids)
        refunds = [unit.refund(pk) for pk in ids]
        lost = restores.lost_summaries(refunds)
        for refund in refunds:
            if not refund.restore_hold and is_unsettled(unit.payment_of(refund), refund):
                known = lost.get(refund.folded_reference, "")
                restores.hold(unit, refund, f"{IN_THE_BACKUP} {_RELEASE_VOID} {known}".strip())

    if account := Account.objects.filter(name=name, restored_at__isnull=False).first():
        doubtful = queries.released_by_former_approvers(account)
        for some in chunked(list(doubtful.values_list("pk", flat=True)), IN_ONE_COMMIT):
            commit(partial(step, ids=some))
        decided = queries.decided_by_former_approvers(account)
        for some in chunked(set(decided.values_list("refund", flat=True)), IN_ONE_COMMIT):
            commit(partial(_void_approvals, ids=some, decided=decided))


def _void_approvals(unit: UnitOfWork, ids: Sequence[UUID], decided: QuerySet[Approval]) -> None:
    unit.lock_refunds(ids)
    for refund in map(unit.refund, ids):
        rows = list(decided.filter(refund=refund.pk))
        former = {str(row.approver_id) for row in rows}
        refund.accepted_by = {t: sorted(set(by) - former) for t, by in refund.accepted_by.items()}
        gone = {str(row.approver).lower() for row in rows}
        refund.approved_by = [name for name in refund.approved_by if name not in gone]
        void = sum(row.decision == Decision.APPROVED for row in rows)
        if void > refund.void_approvals:
            refund.void_approvals = void
            unit.audit(refund, "approval_voided", after={"void_approvals": void})
