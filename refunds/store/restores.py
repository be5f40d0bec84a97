"""Sets and lifts the hold that a restore puts on a reference."""

from refunds.domain import restores
from refunds.domain.states import State
from refunds.models import Approval, Decision, LostReference, Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def after_move(unit: UnitOfWork, refund: Refund, *, before: str) -> None:
    """A refund that is paid needs no release. One that comes back during the wait does."""
    payment = unit.payment_of(refund)
    if before == State.SUCCEEDED and payment.account.restored_at:
        hold(unit, refund, restores.CAME_BACK)
    for each in payment.generations_of(refund):
        if each.restore_hold and restores.is_paid(payment, each):
            each.restore_hold = ""


def after_requests(unit: UnitOfWork, new: list[Refund]) -> None:
    requested = [each for each in new if unit.payment_of(each).account.last_restored_at]
    lost = lost_summaries(requested)
    for refund in requested:
        payment, summary = unit.payment_of(refund), lost.get(refund.folded_reference, "")
        if restores.request_needs_release(
            payment, refund, was_lost=bool(summary), was_released=_was_released(payment, refund)
        ):
            hold(unit, refund, f"{restores.REQUESTED_AGAIN} {summary}".strip())


def hold(unit: UnitOfWork, refund: Refund, why: str) -> None:
    if refund.restore_hold != why:
        refund.restore_hold = why
        unit.audit(refund, "release_needed", after={"note": why})


def lift(payment: PaymentAggregate, refund: Refund) -> None:
    """A release is of the reference, so it covers every generation."""
    for each in payment.generations_of(refund):
        each.restore_hold = ""


def lost_summaries(refunds: list[Refund]) -> dict[str, str]:
    rows = LostReference.objects.filter(pk__in=[each.folded_reference for each in refunds])
    return dict(rows.values_list("pk", "summary")) if refunds else {}


def _was_released(payment: PaymentAggregate, refund: Refund) -> bool:
    earlier = [each.pk for each in payment.generations_of(refund) if each is not refund]
    releases = Approval.objects.filter(
        refund__in=earlier,
        decision=Decision.RELEASED,
        created_at__gte=payment.account.last_restored_at,
    )
    return bool(earlier) and releases.exists()
