"""PostgreSQL's LISTEN and NOTIFY, on this thread's connection."""

import select

from django.db import connection


def listen(channel: str) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"LISTEN {channel}")


def notify(channel: str) -> None:
    """Inside a transaction, it is sent with the commit."""
    with connection.cursor() as cursor:
        cursor.execute(f"NOTIFY {channel}")


def wait(seconds: float, *, or_until_readable: int) -> list[str]:
    """The payloads of the next to arrive. psycopg's own wait would wake ten times a second."""
    if payloads := _arrived():
        return payloads
    watched = select.poll()
    for descriptor in (connection.connection.fileno(), or_until_readable):
        watched.register(descriptor, select.POLLIN)
    return _arrived() if watched.poll(max(seconds, 0) * 1000) else []


def _arrived() -> list[str]:
    return [each.payload for each in connection.connection.notifies(timeout=0)]
