"""Runs django-q2's cluster, and queues the jobs whose work cannot wait for its scheduler."""

import logging
import multiprocessing
import os
import signal
import time
from datetime import timedelta

from django.db import Error as DatabaseError
from django.db import connection, transaction
from django.utils import timezone
from django_q.cluster import Cluster
from django_q.conf import Conf
from django_q.models import OrmQ, Schedule
from django_q.scheduler import scheduler
from django_q.signals import post_spawn

from refunds import clock, jobs
from refunds.project.running.broker import Broker, offer_again
from refunds.project.running.due_jobs import DueJobs
from refunds.project.running.processes import Stop

logger = logging.getLogger(__name__)

TICK_SECONDS = 1.0
RESCUE_SECONDS = 10
RUNNING_LOCK = int.from_bytes(b"clusters")  # Every running cluster shares this advisory lock.
SCHEDULES_LOCK = int.from_bytes(b"schedule")
_RUNNING = """
    SELECT pg_advisory_lock_shared(%(lock)s), ARRAY(
        SELECT pid FROM pg_locks JOIN pg_database ON database = pg_database.oid
        WHERE datname = current_database() AND locktype = 'advisory' AND mode = 'ShareLock'
            AND (classid::bigint << 32 | objid::bigint) = %(lock)s
    )
"""
GRACE_SECONDS = jobs.TIME_BOX.total_seconds() + 5


@transaction.atomic
def install_schedules() -> None:
    """A schedule that exists keeps its next run."""
    with connection.cursor() as cursor:  # Two workers that start together must not both add one.
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [SCHEDULES_LOCK])
    scheduled = {name: job for name, job in jobs.all_jobs().items() if job.is_scheduled}
    Schedule.objects.filter(func="refunds.jobs.run").exclude(name__in=scheduled).delete()
    for name, job in scheduled.items():
        fields = {
            "args": repr(name),
            "kwargs": repr({"q_options": jobs.TASK_OPTIONS}),
            "schedule_type": Schedule.MINUTES,
            "minutes": job.minutes,
        }
        Schedule.objects.update_or_create(name=name, func="refunds.jobs.run", defaults=fields)


def run() -> None:
    """Call in a process that leads its own group."""
    stop, stopping = Stop(), jobs.stopping()
    cluster: WatchedCluster | None = None
    due_jobs = DueJobs()
    rescue_at = 0.0
    running: set[int] = set()
    while not stop.is_set():
        try:
            if cluster and cluster.is_broken():
                logger.error("A process of the cluster has died or frozen, so all start again")
                _kill_children()
                cluster = None
            if time.monotonic() >= rescue_at:
                clock.follow_database()
                rescue_from_clock_step()
                rescue_at = time.monotonic() + RESCUE_SECONDS
            if not cluster:
                install_schedules()
                requeue_if_alone()
                scheduler()  # The cluster's own first call comes only after 30 seconds.
                cluster = WatchedCluster(stop)
            running = requeue_if_one_ended(running)
            due_jobs.enqueue()
        except DatabaseError as error:
            logger.warning("Jobs wait for the database: %s", error)
            connection.close()
        stop.wait(TICK_SECONDS)
    stopping.value = True
    if cluster:
        cluster.stop()


def requeue_if_alone() -> None:
    """With no other cluster, a task that was taken is lost, and need not wait out `retry`."""
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [RUNNING_LOCK])
        if cursor.fetchone()[0]:
            offer_again(OrmQ.objects.all(), at=timezone.now())


def requeue_if_one_ended(before: set[int]) -> set[int]:
    """Takes and gives the connections of the running clusters. django-q2 does not record which
    cluster took a task, so all are offered again: a task that is repeated does no harm."""
    with connection.cursor() as cursor:  # Takes the lock each time, as the connection may be new.
        cursor.execute(_RUNNING, {"lock": RUNNING_LOCK})
        running = set(cursor.fetchone()[1])
    if before - running:
        offer_again(OrmQ.objects.all(), at=timezone.now())
    return running


def rescue_from_clock_step() -> None:
    """django-q2 stores times by the clock of whichever machine wrote them."""
    now, retry = timezone.now(), timedelta(seconds=Conf.RETRY)
    for schedule in Schedule.objects.filter(schedule_type=Schedule.MINUTES):
        # From the far past, the scheduler would count forward one interval at a time.
        if abs(schedule.next_run - now) > timedelta(minutes=schedule.minutes + 1):
            Schedule.objects.filter(pk=schedule.pk).update(next_run=now)
    for queued in OrmQ.objects.filter(lock__gt=now):
        # Taking a task moves its lock on by `retry`. Until then it is the time of its creation.
        is_taken = abs(queued.lock - queued.task.get("started", now)) > retry / 2
        if queued.lock > (latest := now + retry if is_taken else now):
            offer_again(OrmQ.objects.filter(pk=queued.pk, lock=queued.lock), at=latest)


class WatchedCluster:
    """django-q2 replaces a process that dies. But one that was killed while it waited for a task
    has taken the queue's lock with it, and then no other gets a task again."""

    def __init__(self, stop: Stop) -> None:
        self._spawned = multiprocessing.Value("i")
        post_spawn.connect(self._count_spawn)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        connection.close()
        broker = Broker()
        broker.stop_signal = stop.fileno()
        self._cluster = Cluster(broker)
        stop.catch_signals()  # The cluster has just taken them for itself.
        self._cluster.start()
        post_spawn.disconnect(self._count_spawn)

    def _count_spawn(self, **details: object) -> None:
        with self._spawned.get_lock():
            self._spawned.value += 1

    def is_broken(self) -> bool:
        try:
            ended, _ = os.waitpid(self._cluster.sentinel.pid, os.WNOHANG | os.WUNTRACED)
        except ChildProcessError:
            return True
        return bool(ended or self._spawned.get_obj().value > Conf.WORKERS)

    def stop(self) -> None:
        self._cluster.stop()


def _kill_children() -> None:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGHUP)
    os.killpg(os.getpid(), signal.SIGCONT)
