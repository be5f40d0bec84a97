"""The one clock. It follows the database's time, so that all machines agree on a deadline."""

import time
from collections.abc import Callable
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

from django.db import connection
from django.db.models.functions import Now

from refunds import configuration

Moment = datetime | Now  # With `Now()`, a query can be built once and run many times.

_SLOWEST_USEFUL_READING_SECONDS = 0.25
_offset_seconds = 0.0


def _database_time() -> datetime:
    return datetime.fromtimestamp(time.time() + _offset_seconds, UTC)


source: Callable[[], datetime] = _database_time  # Tests replace this.


def now() -> datetime:
    return source()


def zone() -> ZoneInfo:
    return ZoneInfo(configuration.current().time_zone)


def local_date(moment: datetime) -> date:
    return moment.astimezone(zone()).date()


def spell(moment: datetime) -> str:
    """For a sentence that people read."""
    return f"{moment.astimezone(zone()):%-d %b %Y, %H:%M %Z}"


def start_of(day: date) -> datetime:
    return datetime.combine(day, datetime.min.time(), zone())


def align(read_database_time: Callable[[], datetime]) -> None:
    global _offset_seconds
    asked_at = time.time()
    database_time = read_database_time()
    if time.time() - asked_at < _SLOWEST_USEFUL_READING_SECONDS:
        _offset_seconds = database_time.timestamp() - asked_at


def follow_database() -> None:
    """For a process that may go long without a commit, which does the same."""

    def read() -> datetime:
        with connection.cursor() as cursor:
            cursor.execute("SELECT clock_timestamp()")
            database_time: datetime = cursor.fetchone()[0]
        return database_time

    align(read)
