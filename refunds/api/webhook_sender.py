"""Sends one subscriber its webhooks."""

import logging
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from uuid import UUID

import orjson
from standardwebhooks import Webhook

from refunds import clock
from refunds.api.events import EventReply
from refunds.config.sections import SubscriberSettings
from refunds.jobs import TIME_BOX
from refunds.models import Delivery
from refunds.outbound import deliveries
from refunds.outbound.deliveries import Try
from refunds.providers.http import CallFailed, Http
from refunds.queries.events import changes

logger = logging.getLogger(__name__)

IN_FLIGHT = 8
BATCH = 200
Message = tuple[Delivery, bytes]


def deliver(subscriber: SubscriberSettings) -> None:
    """A try is recorded after it is made, so a crash repeats a webhook and never loses one."""
    name = subscriber.identity
    stop_at = time.monotonic() + TIME_BOX.total_seconds()
    http = Http(timeout=subscriber.timeout_seconds, pace=lambda: None, secrets=[subscriber.url])

    def post_in_order(messages: list[Message]) -> list[Try]:
        return [_post(http, subscriber, *each) for each in messages if time.monotonic() < stop_at]

    with closing(http), ThreadPoolExecutor(IN_FLIGHT) as pool:
        while time.monotonic() < stop_at and deliveries.has_work(name):
            deliveries.open_deliveries(name)
            tries = [each for run in pool.map(post_in_order, _due_by_record(name)) for each in run]
            deliveries.record_tries(tries)
            if refused := [each.result for each in tries if not each.was_accepted]:
                details = {"subscriber": name, "count": len(refused), "result": refused[-1]}
                logger.warning("A subscriber did not accept webhooks", extra=details)


def _due_by_record(name: str) -> list[list[Message]]:
    due = list(deliveries.due(name).select_related("event")[:BATCH])
    due.sort(key=lambda delivery: delivery.event.position or 0)
    bodies = map(EventReply().to_representation, changes(delivery.event for delivery in due))
    messages: dict[UUID | None, list[Message]] = defaultdict(list)
    for delivery, body in zip(due, bodies, strict=True):
        record = delivery.event.refund_id or delivery.event.record_id
        messages[record].append((delivery, orjson.dumps(body)))
    return list(messages.values())


def _post(http: Http, subscriber: SubscriberSettings, delivery: Delivery, body: bytes) -> Try:
    event_id = str(delivery.event.position)
    signed_at = datetime.now(UTC)  # The receiver compares it with real time, not the database's.
    signatures = [
        Webhook(secret.get_secret_value()).sign(event_id, signed_at, body.decode())
        for secret in subscriber.secret
    ]
    headers = {
        "Content-Type": "application/json",
        "webhook-id": event_id,
        "webhook-timestamp": str(int(signed_at.timestamp())),
        "webhook-signature": " ".join(signatures),
    }
    try:
        status = http.call("POST", subscriber.url, headers, body).status
    except CallFailed as failure:
        return Try(delivery, clock.now(), False, failure.detail)
    return Try(delivery, clock.now(), 200 <= status < 300, f"HTTP {status}")
