"""Puts an adjustment on the record, and applies it once it is confirmed."""

from refunds import clock
from refunds.domain import adjustments, debt_entries
from refunds.domain.adjustments import KIND_OF_CLOSING, MOVES_MONEY, Method
from refunds.domain.balance import balance_of, tries_at
from refunds.domain.errors import Conflict
from refunds.domain.events import Topic
from refunds.domain.states import Trigger
from refunds.models import Adjustment, Case, User
from refunds.store import balances, events, moves
from refunds.store.unit_of_work import UnitOfWork


def add(unit: UnitOfWork, adjustment: Adjustment, *, actor: User) -> None:
    refund = unit.refund(adjustment.refund_id)
    unit.payment_of(refund).adjustments.append(unit.add(adjustment))
    refund.has_adjustments = True
    _report(unit, adjustment, "recorded", actor, note=adjustment.note)


def confirm(unit: UnitOfWork, adjustment: Adjustment, *, actor: User) -> None:
    refund = unit.refund(adjustment.refund_id)
    payment = unit.payment_of(refund)
    adjustment.confirmed_by_id, adjustment.confirmed_at = actor.pk, unit.now
    _report(unit, adjustment, "confirmed", actor)
    balances.post(
        unit,
        debt_entries.for_adjustment(adjustment),
        refund,
        adjustment.currency,
        account=tries_at(payment, refund)[-1].account_id,
        adjustment=adjustment,
        happened_on=adjustment.date,
    )
    for each in adjustments.cancelled_by(payment, refund, adjustment.kind):
        was_owed, detail = each.is_owed, {"note": "An adjustment has taken its place."}
        moves.move(unit, each, Trigger.CANCELLED, actor=actor, detail=detail)
        each.is_owed = was_owed


def dismiss(unit: UnitOfWork, adjustment: Adjustment, *, actor: User) -> None:
    adjustment.dismissed_at = unit.now
    _report(unit, adjustment, "dismissed", actor)


def require_closable(unit: UnitOfWork, case: Case) -> None:
    refund = unit.refund(case.refund_id) if case.refund_id else None
    if refund and (why := adjustments.why_not_closable(unit.payment_of(refund), refund)):
        raise Conflict("not_adjustable", why)


def settle_by_closing(unit: UnitOfWork, case: Case, *, actor: User) -> None:
    """Two people's closing of a case is an adjustment for all that is outstanding."""
    if case.refund_id is None or case.closed_by_id is None:  # An outside refund has no balance.
        return
    refund, kind = unit.refund(case.refund_id), KIND_OF_CLOSING[case.resolution]
    payment = unit.payment_of(refund)
    if mistake := adjustments.owed_after_all(payment, refund, kind):
        mistake.is_owed = True
    balance = balance_of(payment, refund)
    if balance.outstanding <= 0:
        for each in adjustments.cancelled_by(payment, refund, kind):
            moves.move(unit, each, Trigger.CANCELLED, actor=actor)
        return
    adjustment = Adjustment(
        refund_id=refund.pk,
        case_id=case.pk,
        kind=kind,
        method=Method.OTHER if kind in MOVES_MONEY else "",
        amount_minor=balance.outstanding,
        currency=balance.currency,
        date=clock.local_date(unit.now),
        note=case.closing_note,
        recorded_by_id=case.closed_by_id,
        recorded_at=unit.now,
    )
    add(unit, adjustment, actor=User.objects.get(pk=case.closed_by_id))
    confirm(unit, adjustment, actor=actor)


def _report(unit: UnitOfWork, adjustment: Adjustment, state: str, actor: User, **more: str) -> None:
    refund = unit.refund(adjustment.refund_id)
    terms = {
        "kind": adjustment.kind,
        "method": adjustment.method or None,
        "external_reference": adjustment.external_reference or None,
        "date": adjustment.date.isoformat(),
    }
    after = {"adjustment": adjustment.pk, "amount": str(adjustment.money), **terms, **more}
    unit.audit(refund, f"adjustment_{state}", actor=actor, after=after)
    data = {
        "refund": refund.pk,
        "reference": refund.reference,
        "amount": adjustment.money.decimal,
        "currency": adjustment.currency,
        "customer_message": adjustment.customer_message or None,
        **terms,
    }
    about = {"about": adjustment.pk, "payment": refund.payment_id}
    events.announce(unit, Topic.ADJUSTMENT, state, data=data, **about)
