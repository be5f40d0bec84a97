"""One rate limit per account, shared by every process through the database."""

import math
import os
import threading
import time
from contextlib import suppress

from django.db import DatabaseError, InterfaceError, OperationalError, connections
from django.db.backends.base.base import BaseDatabaseWrapper

SHARE_OF_LIMIT = 0.975  # The rest absorbs jitter between our clock and the provider's.
BLOCK_SECONDS = 0.005  # Under a high limit, this much of it is fetched at once, to spare queries.
BLOCK_KEEPS_SECONDS = 0.25
LATE_SECONDS = 0.015  # A turn missed by more is dropped, or late calls would bunch up.
CONNECTION_WAIT_SECONDS = 2

# The queue of turns keeps its length when the clock goes back. Turns last a moment, so a crash can
# lose none that matters, and this one commit need not wait for the disk.
_RESERVE = """
    INSERT INTO refunds_ratebudget AS budget (account_name, reserved_at, next_slot_at)
    VALUES (%(name)s, clock_timestamp(), clock_timestamp() + %(span)s * interval '1 second')
    ON CONFLICT (account_name) DO UPDATE SET reserved_at = clock_timestamp(), next_slot_at =
        clock_timestamp() + %(span)s * interval '1 second' + greatest(
            interval '0',
            budget.next_slot_at - greatest(
                clock_timestamp(), coalesce(budget.reserved_at, budget.next_slot_at)
            )
        )
    RETURNING extract(epoch FROM next_slot_at - clock_timestamp())::float8 - %(span)s,
        set_config('synchronous_commit', 'off', true)
"""


class _SharedConnection:
    """One for all of a process, so that the many threads that wait on a call need none."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._connection: BaseDatabaseWrapper | None = None

    def reserve(self, name: str, seconds: float) -> float:
        if not self._lock.acquire(timeout=CONNECTION_WAIT_SECONDS):
            raise OperationalError("The database does not answer the rate limiter.")
        try:
            if self._connection is None:
                self._connection = connections.create_connection("default")
                self._connection.inc_thread_sharing()
            with self._connection.cursor() as cursor:
                cursor.execute(_RESERVE, {"name": name, "span": seconds})
                return float(cursor.fetchone()[0])
        except (DatabaseError, InterfaceError):
            self._disconnect()
            raise
        finally:
            self._lock.release()

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()


_shared = [_SharedConnection()]  # The last is this process's.
# A forked child must neither use its parent's socket nor close it.
os.register_at_fork(after_in_child=lambda: _shared.append(_SharedConnection()))


def disconnect() -> None:
    _shared[-1].close()


class RateLimiter:
    def __init__(self, *, account: str, requests_per_second: float) -> None:
        self._account = account
        self._interval = 1 / (requests_per_second * SHARE_OF_LIMIT)
        self._block = max(1, math.floor(BLOCK_SECONDS / self._interval))
        self._turns_left, self._block_at = 0, 0.0
        self._lock = threading.Lock()

    def wait_for_turn(self) -> None:
        while True:
            turn = self._take_turn()
            if (wait := turn - time.monotonic()) <= 0:
                return
            time.sleep(wait)
            if time.monotonic() - turn <= LATE_SECONDS:
                return

    def _take_turn(self) -> float:
        with self._lock:
            keeps_until = self._block_at + BLOCK_KEEPS_SECONDS
            if self._turns_left == 0 or time.monotonic() > keeps_until:
                self._block_at = self._reserve() + time.monotonic()
                self._turns_left = self._block
            self._turns_left -= 1
            return self._block_at

    def _reserve(self) -> float:
        for _ in range(2):  # The server may have restarted while we idled.
            with suppress(DatabaseError, InterfaceError):
                return self._seconds_to_next_block()
        # A committed attempt that never went out would end unknown, so we keep the pace alone.
        return max(0.0, self._block_at + self._block * self._interval - time.monotonic())

    def _seconds_to_next_block(self) -> float:
        return _shared[-1].reserve(self._account, self._block * self._interval)
