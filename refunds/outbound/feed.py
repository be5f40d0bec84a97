"""Gives committed events their places in the feed.

An event's id is drawn before its commit, so a reader that followed ids would pass over one that
commits late. Positions are given after the commit, by one process at a time.
"""

from collections.abc import Sequence

from django.db import connection, transaction
from django.db.models import Max, QuerySet

from refunds import clock
from refunds.models import Event

FEED_LOCK = int.from_bytes(b"deskfeed")
PLACED_AT_ONCE = 2000  # More than a page, so a reader's page is full while any are left.


def unplaced() -> QuerySet[Event]:
    return Event.objects.filter(position=None).order_by("pk")


def has_unplaced() -> bool:
    return unplaced().values("pk").first() is not None


def last_position() -> int:
    return int(Event.objects.aggregate(last=Max("position", default=0))["last"])


def read(types: Sequence[str], *, after: int, size: int) -> list[Event]:
    """Each type is read from its own stretch of an index, so a rare one costs no long search."""
    newer = Event.objects.filter(position__gt=after).order_by("position").values("position")
    first, *others = (
        newer.filter(topic=topic, state=state)[:size]
        for topic, state in (each.split(".") for each in types)
    )
    positions = first.union(*others, all=True).order_by("position")[:size] if others else first
    return list(Event.objects.filter(position__in=positions).order_by("position"))


def place_events() -> None:
    if not has_unplaced():
        return
    table = Event._meta.db_table
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [FEED_LOCK])
        # Never behind the time in microseconds: a restored database must not give out positions
        # that a reader has already passed.
        start = max(last_position(), int(clock.now().timestamp() * 1_000_000))
        # One refund's events are written under its lock, so their ids are in their true order.
        cursor.execute(
            f"""
            UPDATE {table} SET position = %s + next.number
            FROM (
                SELECT id, row_number() OVER (ORDER BY id) AS number
                FROM {table} WHERE position IS NULL ORDER BY id LIMIT %s
            ) next
            WHERE {table}.id = next.id
            """,
            [start, PLACED_AT_ONCE],
        )
