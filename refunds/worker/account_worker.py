"""One account's work in one worker: claim due refunds, call the provider, commit the results."""

import logging
import math
import queue
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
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

FIRST_IN_FLIGHT = 4  # It grows with each answer, so a dead provider leaves few refunds unknown.
RECONNECT_SECONDS = 0.5
STEP_PATIENCE_SECONDS = 60  # How long a reply waits in memory for the database to come back.


@dataclass(slots=True)
class Step:
    """What one call has ready to commit."""

    refund_id: UUID | None
    run: Callable[[UnitOfWork], Any]
    aliases: Collection[str] = ()
    result: Future[Any] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.monotonic)

    @classmethod
    def on_refund(
        cls,
        refund_id: UUID,
        run: Callable[[UnitOfWork, Refund], Any],
        aliases: Collection[str] = (),
    ) -> "Step":
        return cls(refund_id, lambda unit: run(unit, unit.refund(refund_id)), aliases)


@dataclass(frozen=True, slots=True)
class Finished:
    was_answered: bool


def commit_together(steps: list[Step]) -> list[Any]:
    def run_all(unit: UnitOfWork) -> list[Any]:
        unit.lock_refunds([step.refund_id for step in steps if step.refund_id])
        aliases: dict[str, list[str]] = defaultdict(list)
        for step in steps:
            if step.refund_id:
                record = unit.payment_of(unit.refund(step.refund_id)).record
                aliases[record.account_id] += set(step.aliases) - {record.other_id}
        for account, names in aliases.items():
            unit.find_payments(account, names)
        return [step.run(unit) for step in steps]

    return commit(run_all, durable=True, by_key=True)


class AccountWorker:
    """Only the account's own threads wait on its provider, so a slow account delays no other.

    They hold no database connection. The account takes turns on a few threads that do, which all
    accounts share, and each turn commits all the steps that are ready in one transaction.
    """

    most_in_flight = 128

    def __init__(
        self,
        account: str,
        queue_for_turn: Callable[["AccountWorker"], object],
        number: int | None = None,
    ) -> None:
        self.account = account
        self._number = number
        self._queue_for_turn = queue_for_turn
        rate = configuration.account_settings(account).requests_per_second
        self._most = min(self.most_in_flight, math.ceil(rate))
        self._least = min(FIRST_IN_FLIGHT, self._most)
        self._window = self._least
        self._in_flight = 0
        self._may_have_work = False
        self._is_stopping = False
        self._stopped = threading.Event()
        self._has_turn = threading.Lock()
        self._callers = ThreadPoolExecutor(self._most, thread_name_prefix=account)
        self._inbox: queue.SimpleQueue[Step | Finished | None] = queue.SimpleQueue()

    def wake(self) -> None:
        self._post(None)

    def stop(self) -> None:
        self._is_stopping = True
        self.wake()

    def join(self) -> None:
        """After `stop`, returns once all calls in flight have been recorded."""
        self._stopped.wait()
        self._callers.shutdown()

    def _commit_and_claim(self) -> None:
        self._commit(self._collect())
        for claimed in self._claim():
            self._in_flight += 1
            self._start(claimed)

    def _post(self, message: Step | Finished | None) -> None:
        self._inbox.put(message)
        self._ask_for_turn()

    def _ask_for_turn(self) -> None:
        if not self._inbox.empty() and self._has_turn.acquire(blocking=False):
            self._queue_for_turn(self)

    def use_turn(self) -> None:
        try:
            self._commit_and_claim()
        except Exception as error:
            self._start_afresh(error)
            self.wake()
        if self._is_stopping and not self._in_flight:
            self._stopped.set()  # The lock stays held, so no further turn is asked for.
        else:
            self._has_turn.release()
            self._ask_for_turn()

    def _collect(self) -> list[Step]:
        steps = []
        while not self._inbox.empty():
            message = self._inbox.get()
            if isinstance(message, Step):
                steps.append(message)
            else:
                self._may_have_work = True
            if isinstance(message, Finished):
                self._in_flight -= 1
                self._window += 2 if message.was_answered else -1
                self._window = min(max(self._window, self._least), self._most)
        return steps

    def _claim(self) -> list[ClaimedRefund | None]:
        """The refunds to advance now, or None for the merchant check, which comes first."""
        if self._in_flight >= self._window or not self._may_have_work or self._is_stopping:
            return []
        if not self._in_flight and merchants.is_check_due(self.account):
            self._window = 0  # Nothing is claimed until the check has finished.
            return [None]
        account = read_account(self.account)
        if account.trouble:
            self._window = self._least
        room = self._window - self._in_flight
        claimed = resolver.claim(account, limit=room, worker=self._number) if room > 0 else []
        self._may_have_work = len(claimed) >= room
        if not claimed and not self._in_flight:
            self._window = self._least
        return [*claimed]

    def _commit(self, steps: list[Step]) -> None:
        try:
            results = commit_together(steps) if steps else []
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
        about = {"account": self.account}
        if isinstance(error, DatabaseIsAway):
            logger.warning("The database is away: %s", error, extra=about)
        else:
            logger.error("The account's worker will try again.", exc_info=error, extra=about)
        connection.close()
        time.sleep(RECONNECT_SECONDS)

    def _start(self, claimed: ClaimedRefund | None) -> None:
        def run() -> None:
            was_answered = False
            try:
                was_answered = self._call(claimed)
            except Exception:
                about = {"refund_id": claimed and str(claimed.refund_id), "account": self.account}
                logger.exception("This work will be taken up again.", extra=about)
                time.sleep(RECONNECT_SECONDS)
            finally:
                self._post(Finished(was_answered))

        self._callers.submit(run)

    def _call(self, claimed: ClaimedRefund | None) -> bool:
        """Gives whether the provider answered about a refund."""
        if claimed:
            return resolver.advance(claimed, self._commit_on)
        merchants.check_merchant(self.account, lambda run: self._wait_for(Step(None, run)))
        return False

    def _commit_on(
        self,
        refund_id: UUID,
        run: Callable[[UnitOfWork, Refund], Result],
        /,
        aliases: Collection[str] = (),
    ) -> Result:
        result: Result = self._wait_for(Step.on_refund(refund_id, run, aliases))
        return result

    def _wait_for(self, step: Step) -> Any:
        self._post(step)
        return step.result.result()
