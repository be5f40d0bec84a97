"""Background jobs: the django-q2 tasks that each app declares in its `tasks.py`.

A job takes its work from the database, stops when its time box runs out, and does no harm when it
is killed half way or run again. So a task that is lost or repeated costs only time.
"""

import functools
import logging
import multiprocessing
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from ctypes import c_bool
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import import_module
from itertools import islice
from typing import Any, NoReturn
from urllib.parse import quote

from django.apps import apps
from django.core.cache import cache
from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import QuerySet
from django.utils.module_loading import module_has_submodule
from django_q.conf import Conf
from django_q.tasks import async_task

from refunds import clock
from refunds.models import CacheEntry

logger = logging.getLogger(__name__)

# A job starts no new piece of work after this long, and leaves the rest to its next run.
TIME_BOX = timedelta(seconds=20)
RETRY_AFTER_FAILURE = timedelta(seconds=10)
# PostgreSQL takes a job's lock away from a process that is silent for this long.
FROZEN_AFTER = "10s"
JOB_LOCK = int.from_bytes(b"jobs")
MOST_THREADS = 16
# The cluster's timeout is applied to each part, because a task lasts as long as its parts overlap.
TASK_OPTIONS = {"save": False, "timeout": -1}


@dataclass(frozen=True)
class Job:
    """With `parts`, the function runs once for each account or subscriber that they name, each on
    its own thread, so that a slow one delays no other. `has_work` then names those with work."""

    name: str
    function: Callable[..., object]
    minutes: int = 1  # Its django-q2 schedule, unless it has `signs` or `has_work`.
    # The rows without which there is no work at a given time. One query covers every job's.
    signs: Callable[[clock.Moment], list[QuerySet[Any]]] | None = None
    has_work: Callable[[], bool | Iterable[str]] | None = None  # Where signs cannot tell all.
    check_seconds: float = 2  # How often a worker asks for either.
    parts: Callable[[], Iterable[str]] = lambda: [""]

    @property
    def is_scheduled(self) -> bool:
        return not (self.signs or self.has_work)

    def reasons_to_ask(self, now: clock.Moment) -> list[QuerySet[Any]] | None:
        """Without one of these rows, `is_due` is false. None if only `has_work` can tell."""
        if self.is_scheduled:
            keys = [cache.make_key(self._key(part)) for part in self.parts()]
            return [CacheEntry.objects.filter(pk__in=keys)]
        return self.signs(now) if self.signs else None

    def due_parts(self, *, at_most: int | None = None) -> list[str]:
        failures, now = self.failures(self.parts()), clock.now()
        resting = {
            part for part, (_, at) in failures.items() if at <= now < at + RETRY_AFTER_FAILURE
        }
        try:
            work = self.has_work() if self.has_work else self._shows_signs()
            parts = self.parts() if work is True else work or []
            return list(islice((part for part in parts if part not in resting), at_most))
        except Exception:
            # One job's fault must not hold up the others. Its run reports the error.
            return [part for part in self.parts() if part not in resting]

    def is_due(self) -> bool:
        """A scheduled job is due only to be tried again after a failure."""
        may_be_due = not self.is_scheduled or self.failures(self.parts())
        return bool(may_be_due and self.due_parts(at_most=1))

    def failures(self, parts: Iterable[str]) -> dict[str, tuple[int, datetime]]:
        """For each part whose last run failed: how many in a row, and when."""
        keys = {self._key(part): part for part in parts}
        return {keys[key]: failure for key, failure in cache.get_many(keys).items()}

    def run_part(self, part: str) -> None:
        try:
            if not stopping().value:
                self.function(*([part] if part else []))
                cache.delete(self._key(part))
        except Exception:
            logger.exception("The job failed", extra={"job": self.name + part})
            connection.close()
            count, _ = self.failures([part]).get(part, (0, None))
            cache.set(self._key(part), (count + 1, clock.now()), timeout=None)
        finally:
            connection.close()

    def _shows_signs(self) -> bool:
        return not self.signs or any(rows.exists() for rows in self.signs(clock.now()))

    def _key(self, part: str) -> str:
        return f"job-failures:{quote(self.name + part)}"


@functools.cache
def all_jobs() -> dict[str, Job]:
    with_tasks = [
        app for app in apps.get_app_configs() if module_has_submodule(app.module, "tasks")
    ]
    modules = [import_module(f"{app.name}.tasks") for app in with_tasks]
    return {job.name: job for module in modules for job in getattr(module, "JOBS", [])}


@functools.cache
def stopping() -> c_bool:
    """Shared with the cluster's processes, if first asked for before they are forked."""
    return multiprocessing.RawValue(c_bool)


def enqueue(name: str) -> None:
    """The task is a row, so it commits or rolls back with the caller's transaction."""
    async_task("refunds.jobs.run", name, q_options=dict(TASK_OPTIONS))


def run(name: str) -> None:
    """The task. It ends at once if the job is running already, on any machine."""
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(%s, hashtext(%s))", [JOB_LOCK, name])
            if not cursor.fetchone()[0]:
                return
            cursor.execute("SELECT set_config('idle_session_timeout', %s, false)", [FROZEN_AFTER])
        clock.follow_database()
        _run_parts(all_jobs()[name])
        with connection.cursor() as cursor:  # A closed session can keep it from the next run.
            cursor.execute("SELECT pg_advisory_unlock(%s, hashtext(%s))", [JOB_LOCK, name])
    except DatabaseError as error:
        logger.warning("The job lost the database: %s", error, extra={"job": name})
    connection.close()  # Ends the timeout, and after an error the lock.


def _run_parts(job: Job) -> None:
    running: dict[str, tuple[Future[None], float]] = {}
    with ThreadPoolExecutor(MOST_THREADS) as threads:
        parts = job.due_parts()
        while True:
            for part in () if stopping().value else set(parts) - set(running):
                running[part] = threads.submit(job.run_part, part), time.monotonic()
            if not wait([future for future, _ in running.values()], timeout=1).not_done:
                return
            running = {part: run for part, run in running.items() if not run[0].done()}
            try:
                clock.follow_database()  # Also shows that this process holds the lock and lives.
                has_room = "" not in running and len(running) < MOST_THREADS
                parts = job.due_parts() if has_room else []
            except DatabaseError:
                _abandon(job, "Its lock is lost, so another worker may take it over")
            if any(time.monotonic() - at > Conf.TIMEOUT for _, at in running.values()):
                _abandon(job, "It has passed its time limit")


def _abandon(job: Job, why: str) -> NoReturn:
    """A thread cannot be stopped, so the whole process ends."""
    logger.error("The job is ended. %s.", why, extra={"job": job.name})
    os._exit(1)
