"""Runs a lane for each account, wakes it when there is work, and shows that the worker lives."""

import logging
import os
import socket
import threading
import time

import psycopg
from django.db import Error, connection

from reconciliation import due_times
from reconciliation.lane import RECONNECT_SECONDS, Lane
from refunds import clock, configuration, lines
from refunds.transitions.writer import WORK_CHANNEL

logger = logging.getLogger(__name__)
HEARTBEAT_SECONDS = 5
DUE_TIMES_SECONDS = 30
STOP_CHECK_SECONDS = 0.25

_BEAT = """
    WITH forgotten AS (
        DELETE FROM refunds_heartbeat WHERE seen_at < now() - interval '1 day' AND worker <> %(me)s
    )
    INSERT INTO refunds_heartbeat (worker, seen_at) VALUES (%(me)s, clock_timestamp())
    ON CONFLICT (worker) DO UPDATE SET seen_at = excluded.seen_at RETURNING seen_at
"""


class Dispatcher:
    def __init__(self) -> None:
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._lanes = {name: Lane(name) for name in configuration.current().accounts}
        self._stopping = threading.Event()

    def run(self) -> None:
        """Returns after `stop`, once the calls in flight have finished."""
        threads = [threading.Thread(target=lane.run, name=n) for n, lane in self._lanes.items()]
        for thread in threads:
            thread.start()
        try:
            while not self._stopping.is_set():
                try:
                    self._listen()
                except (Error, psycopg.Error) as error:
                    logger.warning("The database is away: %s", error)
                    connection.close()
                    self._stopping.wait(RECONNECT_SECONDS)
        finally:
            self.stop()
            for thread in threads:
                thread.join()
            lines.close_all()
            connection.close()

    def stop(self) -> None:
        self._stopping.set()
        for lane in self._lanes.values():
            lane.stop()

    def _listen(self) -> None:
        """A notice only saves the wait for a lane's next poll, so a missed one does no harm."""
        with connection.cursor() as cursor:
            cursor.execute(f"LISTEN {WORK_CHANNEL}")
            beat_at = check_at = 0.0
            while not self._stopping.is_set():
                if time.monotonic() >= beat_at:
                    clock.align(lambda: cursor.execute(_BEAT, {"me": self._name}).fetchone()[0])
                    beat_at = time.monotonic() + HEARTBEAT_SECONDS
                if time.monotonic() >= check_at:
                    due_times.bring_forward()
                    check_at = time.monotonic() + DUE_TIMES_SECONDS
                for notice in connection.connection.notifies(timeout=STOP_CHECK_SECONDS):
                    if lane := self._lanes.get(notice.payload):
                        lane.wake()
