"""One run of a job at a time, across machines.

A run holds a short lease on the job's row and keeps renewing it, so the job passes to another
worker soon after this one dies or freezes.
"""

import logging
import os
import threading
from collections.abc import Iterable
from datetime import timedelta
from uuid import UUID, uuid4

from django.db import Error as DatabaseError
from django.db import connection
from django.db.models import F, Q, QuerySet
from django.db.models.functions import Now

from reconciliation.jobs import Job, all_jobs
from refunds import clock
from refunds.project.models import JobState

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=10)
RENEW_SECONDS = 2
RETRY_AFTER_FAILURE = timedelta(seconds=10)
_DUE = Q(due_at__lte=Now(), leased_until__lte=Now())


def due(names: list[str]) -> list[str]:
    resting = set(JobState.objects.exclude(_DUE).values_list("name", flat=True))
    return [name for name in names if name not in resting]


def clamp(jobs: Iterable[Job]) -> None:
    """A clock that ran ahead has left times that no interval or lease explains."""
    too_late = Q(pk__in=[])
    for job in jobs:
        too_late |= Q(name=job.name, due_at__gt=Now() + job.interval + RETRY_AFTER_FAILURE + LEASE)
    JobState.objects.filter(too_late).update(due_at=Now())
    JobState.objects.filter(leased_until__gt=Now() + 2 * LEASE).update(leased_until=Now() + LEASE)


def claim(job: Job, queue: str) -> UUID | None:
    """Call inside a transaction. Returns the run's ticket, unless another worker was first."""
    JobState.objects.bulk_create([JobState(name=job.name)], ignore_conflicts=True)
    ticket = uuid4()
    claimed = JobState.objects.filter(_DUE, name=job.name).update(
        ticket=ticket, waiting_in=queue, leased_until=Now() + LEASE
    )
    return ticket if claimed else None


def take_back_unstarted(queue: str) -> bool:
    """Whether this queue's cluster has let a whole lease pass without starting a run."""
    stuck = JobState.objects.filter(waiting_in=queue, leased_until__lt=Now())
    return bool(stuck.update(waiting_in="", ticket=None))


def run(name: str, ticket: UUID) -> None:
    lease = JobState.objects.filter(name=name, ticket=ticket)
    try:
        if lease.update(waiting_in="", leased_until=Now() + LEASE):
            clock.follow_database()
            _run_holding(lease, all_jobs()[name])
    except DatabaseError as error:  # The lease runs out, and the job is then still due.
        logger.warning("The job lost the database: %s", error, extra={"job": name})


def _run_holding(lease: QuerySet[JobState], job: Job) -> None:
    started = lease.values_list("leased_until", flat=True).get() - LEASE
    done = threading.Event()
    renewer = threading.Thread(target=_renew, args=[lease, done], daemon=True)
    renewer.start()
    try:
        job.function()
        outcome = {"due_at": started + job.interval, "failures_in_a_row": 0}
    except Exception:
        logger.exception("The job failed", extra={"job": job.name})
        connection.close_if_unusable_or_obsolete()
        outcome = {
            "due_at": Now() + RETRY_AFTER_FAILURE,
            "failures_in_a_row": F("failures_in_a_row") + 1,
        }
    finally:
        done.set()
        renewer.join()
    lease.update(ticket=None, leased_until=Now(), **outcome)


def _renew(lease: QuerySet[JobState], done: threading.Event) -> None:
    while not done.wait(RENEW_SECONDS):
        try:
            if not lease.update(leased_until=Now() + LEASE):
                logger.error("Another worker has taken over the job, so this run ends")
                os._exit(1)
        except DatabaseError:
            connection.close()
    connection.close()
