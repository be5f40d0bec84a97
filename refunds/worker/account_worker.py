"""One account's work in one worker. A slow account delays no other, since each has its own lane."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from django.db import InterfaceError, OperationalError, connection

from refunds import configuration
from refunds.models import Refund
from refunds.services import merchants
from refunds.services.lookups import ClaimedRefund
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork, read_account
from refunds.worker import resolver

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
DatabaseIsAway = OperationalError | InterfaceError

MAX_IN_FLIGHT = 64
FIRST_IN_FLIGHT = 4  # It grows with each answer, so a dead provider leaves few refunds unknown.
POLL_SECONDS = 1.0
RECONNECT_SECONDS = 0.5
STEP_PATIENCE_SECONDS = 60  # How long a reply waits in memory for the database to come back.


@dataclass(slots=True)
class Step:
    refund_id: UUID
    run: Callable[[UnitOfWork, Refund], Any]
    result: Future[Any] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, slots=True)
class Finished:
    was_answered: bool


class AccountWorker:
    """Many threads wait on the provider. One holds the database connection, and commits together
    all the steps that they have ready, so a busy lane pays for few commits."""

    def __init__(self, account: str) -> None:
        self.account = account
        rate = configuration.account_settings(account).requests_per_second
        self._most = min(MAX_IN_FLIGHT, math.ceil(rate))
        self._least = min(FIRST_IN_FLIGHT, self._most)
        self._window = self._least
        self._in_flight = 0
        self._claim_at = 0.0
        self._stopping = threading.Event()
        self._inbox: queue.SimpleQueue[Step | Finished | None] = queue.SimpleQueue()

    def wake(self) -> None:
        self._inbox.put(None)

    def stop(self) -> None:
        self._stopping.set()
        self.wake()

    def run(self) -> None:
        """Returns once stopped, and all calls in flight have been recorded."""
        with ThreadPoolExecutor(self._most, thread_name_prefix=self.account) as callers:
            while self._in_flight or not self._stopping.is_set():
                try:
                    self._commit(self._collect())
                    for claimed in self._claim():
                        self._in_flight += 1
                        callers.submit(self._advance, claimed)
                except Exception as error:
                    self._start_afresh(error)
        connection.close()

    def _collect(self) -> list[Step]:
        has_room = self._in_flight < self._window and not self._stopping.is_set()
        wait = max(0.0, self._claim_at - time.monotonic()) if has_room else POLL_SECONDS
        steps = []
        try:
            message = self._inbox.get(timeout=wait)
            while True:
                if isinstance(message, Step):
                    steps.append(message)
                else:
                    self._claim_at = 0.0
                if isinstance(message, Finished):
                    self._in_flight -= 1
                    self._window += 2 if message.was_answered else -1
                    self._window = min(max(self._window, self._least), self._most)
                message = self._inbox.get_nowait()
        except queue.Empty:
            return steps

    def _claim(self) -> list[ClaimedRefund]:
        room = self._window - self._in_flight
        if room <= 0 or time.monotonic() < self._claim_at or self._stopping.is_set():
            return []
        if not self._in_flight:  # The check can wait on the provider, and must delay no commit.
            merchants.check_merchant(self.account)
        account = read_account(self.account)
        if account.trouble:
            self._window = self._least
            room = self._window - self._in_flight
        claimed_refunds = resolver.claim(account, limit=room) if room > 0 else []
        if len(claimed_refunds) < room:
            self._claim_at = time.monotonic() + POLL_SECONDS
        if not claimed_refunds and not self._in_flight:
            self._window = self._least
        return claimed_refunds

    def _commit(self, steps: list[Step]) -> None:
        def run_all(unit: UnitOfWork) -> list[Any]:
            unit.lock_refunds([step.refund_id for step in steps])
            return [step.run(unit, unit.refund(step.refund_id)) for step in steps]

        if not steps:
            return
        try:
            results = commit(run_all, durable=True)
        except Exception as error:
            self._recover(steps, error)
        else:
            for step, result in zip(steps, results, strict=True):
                step.result.set_result(result)

    def _recover(self, steps: list[Step], error: Exception) -> None:
        if isinstance(error, DatabaseIsAway):
            # If the commit did get through, a step that runs again finds its work done.
            for step in steps:
                if time.monotonic() - step.queued_at < STEP_PATIENCE_SECONDS:
                    self._inbox.put(step)
                else:
                    step.result.set_exception(error)
            self._start_afresh(error)
        elif len(steps) == 1:
            steps[0].result.set_exception(error)
        else:
            for step in steps:  # One bad step must not take the others with it.
                self._commit([step])

    def _start_afresh(self, error: Exception) -> None:
        if isinstance(error, DatabaseIsAway):
            logger.warning("The database is away: %s", error, extra={"account": self.account})
        else:
            logger.error(
                "The lane will try again.", exc_info=error, extra={"account": self.account}
            )
        connection.close()
        time.sleep(RECONNECT_SECONDS)

    def _advance(self, claimed: ClaimedRefund) -> None:
        was_answered = False
        try:
            was_answered = resolver.advance(claimed, self._commit_on)
        except Exception:
            about = {"refund_id": str(claimed.refund_id), "account": self.account}
            logger.exception("This refund is taken up again when its lease ends.", extra=about)
        finally:
            self._inbox.put(Finished(was_answered))

    def _commit_on(self, refund_id: UUID, run: Callable[[UnitOfWork, Refund], Result], /) -> Result:
        step = Step(refund_id, run)
        self._inbox.put(step)
        result: Result = step.result.result()
        return result
