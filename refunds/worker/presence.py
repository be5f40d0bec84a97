"""Which workers are still there. PostgreSQL frees a session's lock as soon as the session ends.

A worker that has lost its session may be alive, and still send. So its refunds only fall due
early, and `domain.schedule.may_look_up_early` says what that allows.
"""

import secrets

from django.db import connection

from refunds import clock

WORKER_LOCK = int.from_bytes(b"work")

# An unsent refund has waited since its state began, so it goes back to the front of the queue.
_RELEASE = f"""
    UPDATE refunds_refund SET claimed_by = NULL, next_action_at = least(state_since, %s)
    WHERE id = ANY(ARRAY(
        SELECT id FROM refunds_refund WHERE claimed_by IS NOT NULL AND claimed_by::oid NOT IN (
            SELECT objid FROM pg_locks
            WHERE locktype = 'advisory' AND classid = {WORKER_LOCK} AND objsubid = 2
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        ) ORDER BY claimed_by FOR NO KEY UPDATE SKIP LOCKED
    ))
"""


def new_number() -> int:
    """Random, so that no worker inherits the claims in a restored database."""
    return secrets.randbits(31)


def announce(number: int) -> None:
    """Until this connection ends. Shared, as PostgreSQL may not yet miss the one before it."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock_shared(%s, %s)", [WORKER_LOCK, number])


def release_abandoned() -> int:
    """Make due what workers that have gone had claimed. Gives how many refunds that was."""
    with connection.cursor() as cursor:
        cursor.execute(_RELEASE, [clock.now()])
        return int(cursor.rowcount)
