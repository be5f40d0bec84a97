"""Runs the background jobs on a django-q2 cluster. `leases` decides whose turn it is."""

import logging
import threading
import time
import uuid

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.utils import timezone
from django_q.brokers.orm import ORM
from django_q.cluster import Sentinel
from django_q.models import OrmQ
from django_q.tasks import async_task

from reconciliation.jobs import TIME_BOX, Job, all_jobs
from refunds import clock
from refunds.project.running import leases
from refunds.project.running.processes import Child, Stop

logger = logging.getLogger(__name__)

TICK_SECONDS = 1
POLL_SECONDS = 0.2
GRACE_SECONDS = TIME_BOX.total_seconds() + 5


class Queue(ORM):  # type: ignore[misc]
    """The ORM broker, except that it outlasts a database outage."""

    def __init__(self, list_key: str) -> None:
        self.list_key = list_key
        self.cache = None  # Nothing reads the cluster's statistics.

    def dequeue(self) -> list[tuple[None, str]]:
        """Takes tasks out for good: it is the lease that brings back a run that was lost."""
        try:
            with connection.cursor() as cursor:
                cursor.execute(
                    f"DELETE FROM {OrmQ._meta.db_table} WHERE key = %s RETURNING payload",
                    [self.list_key],
                )
                tasks = [(None, payload) for (payload,) in cursor.fetchall()]
        except DatabaseError:
            connection.close()
            tasks = []
        if not tasks:
            time.sleep(POLL_SECONDS)
        return tasks


def run() -> None:
    stop = Stop()
    jobs = all_jobs()
    # Each worker has a queue of its own, so it can tell when its own cluster is stuck.
    queue = Queue(uuid.uuid4().hex)
    cluster = Child("cluster", lambda: _run_cluster(queue, len(jobs)), own_group=True)
    while not stop.is_set():
        try:
            if leases.take_back_unstarted(queue.list_key):
                cluster.join(0)
            cluster.revive()
            clock.follow_database()
            leases.clamp(jobs.values())
            enqueue_due(jobs, queue)
        except DatabaseError as error:
            logger.warning("Jobs wait for the database: %s", error)
            connection.close()
        stop.wait(TICK_SECONDS)
    cluster.ask_to_stop()
    cluster.join(GRACE_SECONDS)


def enqueue_due(jobs: dict[str, Job], queue: Queue) -> None:
    for job in (jobs[name] for name in leases.due(list(jobs))):
        if not _has_work(job):
            continue
        with transaction.atomic():
            if ticket := leases.claim(job, queue.list_key):
                # A task that its worker never took is void once its lease has passed.
                OrmQ.objects.filter(lock__lt=timezone.now() - leases.LEASE).delete()
                async_task(leases.run, job.name, ticket, broker=queue)


def _has_work(job: Job) -> bool:
    try:
        return job.has_work is None or job.has_work()
    except Exception:
        return True  # One job's fault must not hold up the others. Its run reports the error.


def _run_cluster(queue: Queue, size: int) -> None:
    sentinel = Sentinel(None, threading.Event(), uuid.uuid4(), broker=queue, start=False)
    sentinel.stop_event = Stop()
    sentinel.pool_size = size  # A process for each job, so a slow one holds up no other.
    sentinel.start()
