"""Events with their record as it was then, and their deliveries."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import QuerySet

from refunds import configuration
from refunds.domain.states import State
from refunds.models import Delivery, DeliveryStatus, Event, Payment, Refund, Subscriber
from refunds.queries.refunds import shown

MOST_COUNTED = 10_000


@dataclass(frozen=True, slots=True)
class Change:
    id: str
    type: str
    timestamp: datetime
    data: Refund | dict[str, Any]


@dataclass(frozen=True, slots=True)
class SubscriberSummary:
    name: str
    since: datetime
    configured: bool
    waiting: int
    failed: int


def changes(events: Iterable[Event]) -> list[Change]:
    """In a fixed number of queries."""
    events = list(events)
    refunds = shown().in_bulk({event.refund_id for event in events if event.refund_id})
    payments = Payment.objects.in_bulk({event.payment_id for event in events if event.payment_id})

    def data(event: Event) -> Refund | dict[str, Any]:
        if event.refund_id:
            return _as_at(event, refunds[event.refund_id])
        account = payments[event.payment_id].account_id  # As it is named now.
        identity: dict[str, Any] = {
            "object": event.topic,
            "id": event.record_id,
            "account": account,
        }
        return {**identity, **event.snapshot, "state": event.state}

    return [
        Change(str(event.position), event.type, event.created_at, data(event)) for event in events
    ]


def deliveries(*, refund: UUID | None = None, **exact: object) -> QuerySet[Delivery]:
    rows = Delivery.objects.filter(**exact).select_related("event__refund")
    return rows.filter(event__refund=refund) if refund else rows


def subscriber_summaries() -> list[SubscriberSummary]:
    configured = {each.identity for each in configuration.current().subscribers}
    statuses, summaries = (DeliveryStatus.WAITING, DeliveryStatus.FAILED), []
    for each in Subscriber.objects.order_by("name"):
        counts = (each.delivery_set.filter(status=s)[:MOST_COUNTED].count() for s in statuses)
        summaries.append(SubscriberSummary(each.name, each.since, each.name in configured, *counts))
    return summaries


def _as_at(event: Event, refund: Refund) -> Refund:
    then: Any = copy.copy(refund)
    vars(then).update(event.snapshot, state=event.state, updated_at=event.created_at)
    if then.replay_until:
        then.replay_until = datetime.fromisoformat(then.replay_until)
    # By number as well as by time: of two approvers at once, the later clock may commit first.
    then.decisions = [
        decision
        for number, decision in enumerate(then.decisions, start=1)
        if event.state != State.AWAITING_APPROVAL
        and (decision.created_at <= event.created_at or number <= then.approvals_given)
    ]
    result: Refund = then
    return result
