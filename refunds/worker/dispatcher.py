"""Runs a lane for each account, wakes it when there is work, and shows that the worker lives."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable

import psycopg
from django.db import Error, connection

from refunds import clients, clock, configuration
from refunds.store.change_tracker import WORK_CHANNEL
from refunds.worker.account_worker import RECONNECT_SECONDS, AccountWorker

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
    def __init__(self, *, bring_forward: Callable[[], object] = int) -> None:
        self._bring_forward = bring_forward
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._workers = {name: AccountWorker(name) for name in configuration.current().accounts}
        self._stopping = threading.Event()

    def run(self) -> None:
        """Returns after `stop`, once the calls in flight have finished."""
        threads = [
            threading.Thread(target=worker.run, name=n) for n, worker in self._workers.items()
        ]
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
            clients.close_all()
            connection.close()

    def stop(self) -> None:
        self._stopping.set()
        for worker in self._workers.values():
            worker.stop()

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
                    self._bring_forward()
                    check_at = time.monotonic() + DUE_TIMES_SECONDS
                for notice in connection.connection.notifies(timeout=STOP_CHECK_SECONDS):
                    if worker := self._workers.get(notice.payload):
                        worker.wake()
