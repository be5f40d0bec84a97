"""Settling a balance outside the provider. One person records it, and another confirms it."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass
from uuid import UUID

from refunds import clock
from refunds.domain import adjustments, decisions, rights
from refunds.domain.adjustments import Method
from refunds.domain.balance import adjustments_of, balance_of, tries_at
from refunds.domain.errors import Conflict
from refunds.domain.money import Money
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import Adjustment, Refund, User
from refunds.queries.rows import get_or_refuse
from refunds.store import adjustments as store
from refunds.store.commit import commit, commit_on
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


@dataclass(frozen=True, slots=True)
class Recorded:
    adjustment: Adjustment
    is_new: bool


def record_adjustment(
    *,
    refund_id: UUID,
    actor: User,
    kind: str,
    amount: str,
    note: str,
    method: str = "",
    external_reference: str = "",
    date: datetime.date | None = None,
) -> Recorded:
    """`amount` is a decimal in the balance's currency, and `date` is today unless given.

    With the method `outside_refund`, `external_reference` is the provider's id of that refund.
    """
    rights.RECORD_ADJUSTMENT.require(actor)
    note = clean_text(note, field="note", required=True)
    external = clean_text(external_reference, field="external_reference", limit=MAX_NAME_LENGTH)
    adjustments.require_terms(kind, method, external)

    def step(unit: UnitOfWork, refund: Refund) -> Recorded:
        payment, today = unit.payment_of(refund), clock.local_date(unit.now)
        requested_on = clock.local_date(tries_at(payment, refund)[0].created_at)
        adjustments.require_date(date or today, today=today, requested_on=requested_on)
        money = Money.parse(amount, balance_of(payment, refund).currency)
        new = Adjustment(
            refund_id=refund.pk,
            kind=kind,
            method=method,
            external_reference=external,
            amount_minor=money.minor,
            currency=money.currency,
            date=date or today,
            note=note,
            recorded_by_id=actor.pk,
            recorded_at=unit.now,
        )
        known = adjustments_of(payment, refund)
        if same := next((each for each in known if adjustments.repeats(new, each)), None):
            return Recorded(Adjustment.objects.get(pk=same.id), is_new=False)
        if method == Method.OUTSIDE_REFUND:
            if (row := payment.provider_refund(external)) is None:
                message = f"The desk knows of no refund {external} of this payment."
                raise Conflict("not_adjustable", message, field="external_reference")
            new.provider_refund_id = row.pk
        _require_possible(payment, refund, new)
        if why := adjustments.why_waiting_ones_cover_it(payment, refund, new):
            raise Conflict("not_adjustable", why)
        store.add(unit, new, actor=actor)
        return Recorded(new, is_new=True)

    return commit_on(refund_id, step)


def confirm_adjustment(*, adjustment_id: UUID, actor: User, seen: str | None = None) -> Adjustment:
    """`seen` is what was outstanding on the person's page, in minor units."""
    rights.CONFIRM.require(actor)

    def step(unit: UnitOfWork, adjustment: Adjustment) -> None:
        decisions.require_second_person(actor, adjustment.recorded_by_id, "adjustment")
        if adjustment.dismissed_at:
            raise Conflict("wrong_state", "This adjustment was dismissed.")
        if adjustment.is_waiting:
            refund = unit.refund(adjustment.refund_id)
            _require_possible(unit.payment_of(refund), refund, adjustment)
            if seen not in (None, str(balance_of(unit.payment_of(refund), refund).outstanding)):
                message = "The balance has changed since you opened the page. Check it again."
                raise Conflict("wrong_state", message)
            store.confirm(unit, adjustment, actor=actor)

    return _commit_on_adjustment(adjustment_id, step)


def dismiss_adjustment(*, adjustment_id: UUID, actor: User) -> Adjustment:
    """A refund that it held stays held until an approver releases it."""
    rights.DISMISS.require(actor)

    def step(unit: UnitOfWork, adjustment: Adjustment) -> None:
        if adjustment.confirmed_at:
            raise Conflict("wrong_state", "This adjustment was confirmed, and is in the books.")
        if adjustment.is_waiting:
            store.dismiss(unit, adjustment, actor=actor)

    return _commit_on_adjustment(adjustment_id, step)


def _require_possible(payment: PaymentAggregate, refund: Refund, adjustment: Adjustment) -> None:
    if why := adjustments.why_not_possible(payment, refund, adjustment):
        raise Conflict("not_adjustable", why)


def _commit_on_adjustment(
    adjustment_id: UUID, step: Callable[[UnitOfWork, Adjustment], None]
) -> Adjustment:
    def locked(unit: UnitOfWork) -> Adjustment:
        refund = unit.refund(get_or_refuse(Adjustment, pk=adjustment_id).refund_id)
        adjustment = next(a for a in unit.payment_of(refund).adjustments if a.pk == adjustment_id)
        step(unit, adjustment)
        return adjustment

    return commit(locked)
