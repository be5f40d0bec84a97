"""Applies the state table. No other code sets a refund's state."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from refunds.audit import DESK
from refunds.domain.approval import daily_total_change
from refunds.domain.balance import is_owed_after
from refunds.domain.evidence import Source
from refunds.domain.states import UNRESOLVED, State, Trigger, next_state
from refunds.models import Event, Observation, Refund
from refunds.store import restores, schedule
from refunds.store.unit_of_work import UnitOfWork


def move(
    unit: UnitOfWork,
    refund: Refund,
    trigger: Trigger,
    *,
    actor: object = DESK,
    failure: str = "",
    is_mistake: bool = False,
    detail: Mapping[str, Any] | None = None,
) -> None:
    before = refund.state
    refund.state = next_state(before, trigger)
    refund.state_since = unit.now
    refund.failure = failure
    refund.hold = refund.waiting_for = ""
    refund.is_owed = is_owed_after(trigger, is_mistake=is_mistake)
    refund.has_succeeded |= refund.state == State.SUCCEEDED
    after = {"state": refund.state, **({"failure": failure} if failure else {}), **(detail or {})}
    after |= {"is_mistake": True} if is_mistake else {}
    unit.audit(refund, trigger, actor=actor, before={"state": before}, after=after)
    restores.after_move(unit, refund, before=before)
    announce(unit, refund)
    if (change := daily_total_change(refund, state_before=before)) and refund.approved_at:
        day = unit.lock_daily_total(refund.currency, refund.approved_at)
        day.amount_minor = max(0, day.amount_minor + change)
    if trigger == Trigger.APPROVED:
        refund.rechecks = 0
        schedule.at_once(unit, refund)
    elif trigger not in (Trigger.SENT, Trigger.NOT_SENT):
        refund.rechecks = 0
        schedule.recheck(unit, refund)
    if before in UNRESOLVED:
        wake_next_in_line(unit, refund)


def announce(unit: UnitOfWork, refund: Refund) -> None:
    snapshot = {
        "hold": refund.hold,
        "failure": refund.failure,
        "provider_refund_id": refund.provider_refund_id,
        "replay_until": refund.replay_until,
        "approvals_given": refund.approvals_given,
    }
    unit.add(Event(refund_id=refund.pk, state=refund.state, snapshot=snapshot, created_at=unit.now))


def wake_next_in_line(unit: UnitOfWork, refund: Refund) -> None:
    """Another refund of the payment may have been waiting for this one's outcome."""
    siblings = unit.payment_of(refund).refunds
    if waiting := [each for each in siblings if each.waiting_for and not each.hold]:
        first = min(waiting, key=lambda each: each.next_action_at or unit.now)
        first.waiting_for = ""
        schedule.at_once(unit, first)


def observe(
    unit: UnitOfWork,
    refund: Refund | None,
    source: Source,
    outcome: str,
    summary: str,
    asked_at: datetime,
) -> Observation:
    """Adds a line to the timeline. The caller sets what else it has, such as its `body`."""
    observation = Observation(
        source=source, outcome=outcome, summary=summary, asked_at=asked_at, recorded_at=unit.now
    )
    if refund is not None:
        observation.refund_id = refund.pk
        refund.last_evidence, refund.last_evidence_at = summary, unit.now
    return unit.add(observation)
