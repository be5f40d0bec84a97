"""The record of outbound webhooks: what is owed to whom, and when it is tried next."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import QuerySet, Subquery

from refunds import clock, configuration
from refunds.domain import rights
from refunds.domain.errors import Conflict
from refunds.domain.events import types_matching
from refunds.models import Account, Delivery, DeliveryStatus, Event, Subscriber, User
from refunds.outbound import feed
from refunds.queries.rows import get_or_refuse
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

_HOUR = 3600
RETRY_SECONDS = (5, 30, 120, 600, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR, *[24 * _HOUR] * 6)
TRIES_KEPT = 30
OPENED_AT_ONCE = 2000


@dataclass(frozen=True, slots=True)
class Try:
    delivery: Delivery
    at: datetime
    was_accepted: bool
    result: str


def configured_names() -> list[str]:
    return [each.identity for each in configuration.current().subscribers]


def register_configured_subscribers() -> None:
    """At the start, before any request is taken, so that a new subscriber misses nothing."""
    for name in configured_names():
        start = {"since": clock.now, "position": feed.last_position}
        Subscriber.objects.get_or_create(name=name, defaults=start)


def signs_of_work(names: list[str], now: clock.Moment) -> list[QuerySet[Any]]:
    return [feed.unplaced(), _behind(names), _waiting(names, now)] if names else []


def has_work(name: str) -> bool:
    return feed.has_unplaced() or _behind([name]).exists() or due(name).exists()


def _behind(names: list[str]) -> QuerySet[Subscriber]:
    last = Event.objects.exclude(position=None).order_by("-position").values("position")[:1]
    return Subscriber.objects.filter(name__in=names, position__lt=Subquery(last))


def _waiting(names: list[str], now: clock.Moment) -> QuerySet[Delivery]:
    return Delivery.objects.filter(subscriber__in=names, next_try_at__lte=now)


def open_deliveries(name: str) -> None:
    """One for each event that is new to this subscriber, and of a type that it asks for."""
    settings = next(each for each in configuration.current().subscribers if each.identity == name)
    types = types_matching(settings.events)
    feed.place_events()
    with transaction.atomic():
        subscriber = Subscriber.objects.select_for_update(no_key=True).get(name=name)
        newer = Event.objects.filter(position__gt=subscriber.position).order_by("position")
        events = list(newer.defer("snapshot")[:OPENED_AT_ONCE])
        now = clock.now()
        Delivery.objects.bulk_create(
            Delivery(subscriber=subscriber, event=event, next_try_at=now)
            for event in events
            if event.created_at >= subscriber.since and event.type in types
        )
        if events:
            Subscriber.objects.filter(name=name).update(position=events[-1].position)


def due(name: str) -> QuerySet[Delivery]:
    waiting = _waiting([name], clock.now())
    # A restored database is out of date, and may be a copy beside the live desk.
    if restored := list(Account.objects.filter(restored_at__isnull=False)):
        waiting = waiting.exclude(event__refund__account__in=restored)
        waiting = waiting.exclude(event__payment__account__in=restored)
    return waiting.order_by("next_try_at", "pk")


def record_tries(tries: Sequence[Try]) -> None:
    def step(unit: UnitOfWork) -> None:
        for each in tries:
            delivery = copy.copy(each.delivery)  # The step may be run again.
            unit.changes.track(delivery)
            entry = {"at": each.at.isoformat(), "result": each.result}
            delivery.tries = [*delivery.tries, entry][-TRIES_KEPT:]
            if each.was_accepted:
                delivery.status, delivery.next_try_at = DeliveryStatus.DELIVERED, None
            elif delivery.failures >= len(RETRY_SECONDS):
                delivery.status, delivery.next_try_at = DeliveryStatus.FAILED, None
            else:
                wait = timedelta(seconds=RETRY_SECONDS[delivery.failures])
                delivery.failures, delivery.next_try_at = delivery.failures + 1, each.at + wait

    commit(step)


def redeliver(*, delivery_id: UUID, actor: User) -> None:
    """Whatever its status. Its retries start from the beginning."""
    rights.REDELIVER.require(actor)
    delivery = get_or_refuse(Delivery, pk=delivery_id)
    _start_again(delivery.subscriber_id, Delivery.objects.filter(pk=delivery_id), actor)


def redeliver_outstanding(*, subscriber: str, actor: User) -> int:
    """All that the subscriber has not accepted, for when it is back. Gives how many."""
    rights.REDELIVER.require(actor)
    outstanding = Delivery.objects.exclude(status=DeliveryStatus.DELIVERED)
    return _start_again(subscriber, outstanding.filter(subscriber=subscriber), actor)


def _start_again(name: str, deliveries: QuerySet[Delivery], actor: User) -> int:
    def step(unit: UnitOfWork) -> int:
        unit.lock(Subscriber, name)
        if name not in configured_names():
            raise Conflict("not_configured", f"The subscriber {name} is no longer in the config.")
        count = deliveries.update(status=DeliveryStatus.WAITING, next_try_at=unit.now, failures=0)
        if count:
            unit.audit(f"subscriber:{name}", "redelivered", actor=actor, after={"count": count})
        return count

    return commit(step)
