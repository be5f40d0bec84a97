"""Wakes each account's worker when it has work, and records this process's heartbeat."""

import logging
import os
import queue
import socket
import threading
import time

import psycopg
from django.db import Error, connection

from refunds import clients, clock, configuration, notifications
from refunds.domain.schedule import Work
from refunds.services import merchants
from refunds.store.change_tracker import WORK_CHANNEL
from refunds.worker import presence
from refunds.worker.account_worker import RECONNECT_SECONDS, AccountWorker

logger = logging.getLogger(__name__)
COMMITTERS = 4  # Threads, each with a database connection, that all accounts share.
HEARTBEAT_SECONDS = 5
POLL_SECONDS = 1.0

_BEAT = """
    WITH forgotten AS (
        DELETE FROM refunds_heartbeat WHERE seen_at < now() - interval '1 day' AND worker <> %(me)s
    )
    INSERT INTO refunds_heartbeat (worker, seen_at) VALUES (%(me)s, clock_timestamp())
    ON CONFLICT (worker) DO UPDATE SET seen_at = excluded.seen_at RETURNING seen_at
"""
_ACCOUNTS_WITH_DUE_REFUNDS = """
    SELECT account FROM unnest(%s::text[]) account, unnest(%s::smallint[]) kind, LATERAL (
        SELECT FROM refunds_refund
        WHERE account_id = account AND work = kind AND next_action_at <= %s
        ORDER BY next_action_at LIMIT 1
    ) due
"""


class Dispatcher:
    def __init__(self) -> None:
        self._name = f"{socket.gethostname()}:{os.getpid()}"
        self._number = presence.new_number()
        accounts = configuration.current().accounts
        self._turns: queue.SimpleQueue[AccountWorker | None] = queue.SimpleQueue()
        self._workers = {
            name: AccountWorker(name, self._turns.put, self._number) for name in accounts
        }
        self._stopping = threading.Event()
        self._running, self._stop_signal = socket.socketpair()  # Closing one end wakes the other.

    def run(self) -> None:
        """Returns after `stop`, once the calls in flight have finished."""
        committers = [threading.Thread(target=self._give_turns) for _ in range(COMMITTERS)]
        for thread in committers:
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
            for worker in self._workers.values():
                worker.join()
            self._turns.put(None)
            for thread in committers:
                thread.join()
            clients.close_all()
            self._stop_signal.close()
            connection.close()

    def stop(self) -> None:
        self._stopping.set()
        self._running.close()
        for worker in self._workers.values():
            worker.stop()

    def _give_turns(self) -> None:
        while worker := self._turns.get():
            worker.use_turn()
        self._turns.put(None)  # Ends the next committer too.
        connection.close()

    def _listen(self) -> None:
        """A notification only saves the wait for the next poll, so a missed one does no harm."""
        notifications.listen(WORK_CHANNEL)
        presence.announce(self._number)
        with connection.cursor() as cursor:
            beat_at = poll_at = 0.0
            while not self._stopping.is_set():
                if time.monotonic() >= beat_at:
                    clock.align(lambda: cursor.execute(_BEAT, {"me": self._name}).fetchone()[0])
                    beat_at = time.monotonic() + HEARTBEAT_SECONDS
                if time.monotonic() >= poll_at:
                    self._poll()
                    poll_at = time.monotonic() + POLL_SECONDS
                wait = min(beat_at, poll_at) - time.monotonic()
                for name in notifications.wait(wait, or_until_readable=self._stop_signal.fileno()):
                    if worker := self._workers.get(name):
                        worker.wake()

    def _poll(self) -> None:
        if count := presence.release_abandoned():
            logger.warning("A worker has gone, and left %s refunds to take up.", count)
        with connection.cursor() as cursor:
            kinds = [kind.value for kind in Work]
            cursor.execute(_ACCOUNTS_WITH_DUE_REFUNDS, [[*self._workers], kinds, clock.now()])
            due = {account for (account,) in cursor}
        for account, worker in self._workers.items():
            if account in due or merchants.is_check_due(account):
                worker.wake()
