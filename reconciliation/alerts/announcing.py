"""Sends each channel one message with all that has not been announced on it yet."""

import logging
from collections.abc import Sequence
from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import Exists, OuterRef
from more_itertools import nth_or_last

from reconciliation.alerts import audiences
from reconciliation.alerts.audiences import Audience
from reconciliation.alerts.channels import Part, Undelivered
from reconciliation.alerts.topics import HEADINGS, Topic, for_requesters
from reconciliation.models import AlertChannel, Announcement
from refunds import clock, configuration
from refunds.domain import skew
from refunds.domain.states import State
from refunds.models import Refund

logger = logging.getLogger(__name__)

LINES_SHOWN = 10
RETRY_SECONDS = (30, 60, 120, 300)
Unannounced = list[tuple[Topic, list[UUID]]]


def announce() -> None:
    for audience in audiences.shared(clock.now()):
        _take_turn(audience)
    for audience in audiences.personal(clock.now()):
        if not _take_turn(audience):
            return  # The mail server may be down. The others go while this address waits.


def _take_turn(audience: Audience) -> bool:
    """False if a message was not accepted."""
    AlertChannel.objects.get_or_create(name=audience.name)
    with transaction.atomic():
        free = AlertChannel.objects.select_for_update(skip_locked=True).filter(name=audience.name)
        channel = free.exclude(quiet_until__gt=clock.now()).first()
        return channel is None or _announce_on(channel, audience)


def forget_decided() -> None:
    """Nearly every refund is announced once, and none awaits approval a second time."""
    awaiting = Refund.objects.filter(pk=OuterRef("subject"), state=State.AWAITING_APPROVAL)
    Announcement.objects.filter(~Exists(awaiting), topic__in=["approval", "reminder"]).delete()
    for topic in for_requesters(clock.now()):
        is_current = Exists(topic.rows.filter(pk=OuterRef("subject")))
        Announcement.objects.filter(~is_current, topic=topic.name).delete()


def _announce_on(channel: AlertChannel, audience: Audience) -> bool:
    """Recorded after it is sent: a crash between the two repeats a message, and loses none."""
    now, settings = clock.now(), configuration.current().alerts
    if not (pending := _unannounced(channel, audience.topics, now)):
        return True
    try:
        audience.send([_part(topic, ids) for topic, ids in pending])
    except Undelivered as failure:
        logger.warning("An alert by %s will be tried again. %s", channel.name, failure)
        wait: float = nth_or_last(RETRY_SECONDS, channel.failures)
        channel.failures += 1
    else:
        wait, channel.failures = settings.gap_seconds, 0
        announced = (
            Announcement(channel=channel.name, topic=topic.name, subject=pk)
            for topic, ids in pending
            for pk in ids
        )
        Announcement.objects.bulk_create(announced, batch_size=5000)
    channel.quiet_until = now + timedelta(seconds=wait)
    channel.save()
    return not channel.failures


def _unannounced(channel: AlertChannel, topics: Sequence[Topic], now: datetime) -> Unannounced:
    """Empty until the oldest item has had time to resolve itself, or to be sent with others."""
    gather = timedelta(seconds=configuration.current().alerts.gather_seconds)
    pending, is_due = Unannounced(), False
    for topic in topics:
        announced = Announcement.objects.filter(
            channel=channel.name, topic=topic.name, subject=OuterRef("pk")
        )
        if rows := sorted(topic.rows.filter(~Exists(announced)).values_list(topic.since, "pk")):
            pending.append((topic, [pk for _, pk in rows]))
            is_due |= rows[0][0] <= now - gather or skew.is_ahead(rows[-1][0], now=now)
    return pending if is_due else []


def _part(topic: Topic, ids: Sequence[UUID]) -> Part:
    shown = topic.rows.model.objects.filter(pk__in=ids[:LINES_SHOWN]).order_by("pk")
    lines = [topic.describe(row) for row in shown]
    if len(ids) > LINES_SHOWN:
        lines.append(f"and {len(ids) - LINES_SHOWN:,} more")
    heading = f"{len(ids):,} {HEADINGS[topic.name][len(ids) > 1]}"
    return Part(heading, lines, configuration.current().link(topic.path))
