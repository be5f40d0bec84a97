"""Background jobs, on real django-q2 clusters."""

import signal
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django_q.models import OrmQ

from reconciliation.jobs import Job
from refunds.project.models import JobState
from refunds.project.running import jobs, leases
from tests.project.installation import eventually, family_of, is_running

JOBS = """
import os, pathlib, time
from datetime import timedelta
from reconciliation.jobs import Job

def note(name):
    with pathlib.Path(__file__).with_name(f"{name}.runs").open("a") as runs:
        print(os.getpid(), file=runs)

def fail():
    note("broken")
    raise ValueError("broken on purpose")

SOON, RARELY = timedelta(seconds=0.1), timedelta(days=1)
JOBS = [
    Job("slow", lambda: (note("slow"), time.sleep(600)), SOON),
    Job("broken", fail, SOON),
    Job("daily", lambda: note("daily"), RARELY),
    Job("idle", lambda: note("idle"), SOON, has_work=lambda: False),
    Job("quick", lambda: note("quick"), SOON),
]
"""
RUN = """
import sys, datetime, django
django.setup()
import reconciliation.jobs
from refunds.project.running import jobs, leases
reconciliation.jobs.__path__[:] = [sys.argv[1]]
jobs.TICK_SECONDS = leases.RENEW_SECONDS = 0.2
leases.LEASE = datetime.timedelta(seconds=float(sys.argv[2]))
jobs.run()
"""


@pytest.fixture
def start(install, database_url, tmp_path):
    (tmp_path / "examples.py").write_text(JOBS)
    desk = install(DATABASE_URL=database_url)
    return lambda lease_seconds: desk.start_python("-c", RUN, tmp_path, lease_seconds)


@pytest.fixture
def runs(tmp_path):
    def of(name):
        path = tmp_path / f"{name}.runs"
        return [int(pid) for pid in path.read_text().split()] if path.exists() else []

    return of


def runs_again(runs):
    before = len(runs("quick"))
    eventually(lambda: len(runs("quick")) >= before + 2)


def test_two_workers_run_each_job_once_and_a_slow_or_broken_one_stops_no_other(start, runs):
    workers = [start(60), start(60)]
    eventually(lambda: all(len(family_of(worker)) >= 8 for worker in workers))
    eventually(lambda: runs("slow") and runs("daily") and runs("broken"))
    runs_again(runs)

    assert [len(runs(name)) for name in ("slow", "daily", "idle")] == [1, 1, 0]
    eventually(lambda: JobState.objects.get(name="broken").failures_in_a_row)
    assert "broken on purpose" in "".join(worker.log.read_text() for worker in workers)

    children = [child for worker in workers for child in family_of(worker)]
    for worker in workers:
        worker.kill()
    eventually(lambda: not any(map(is_running, children)))


def test_jobs_go_on_after_lost_connections_and_a_frozen_cluster(start, runs):
    worker = start(1.5)
    eventually(lambda: runs("slow"))
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    runs_again(runs)

    frozen = family_of(worker)
    for process in frozen:
        process.send_signal(signal.SIGSTOP)
    eventually(lambda: len(runs("slow")) >= 2)
    assert not any(map(is_running, frozen))


def test_job_waiting_in_the_queue_is_not_queued_again(db):
    job = Job("example", print, timedelta(0))
    for _ in range(3):
        jobs.enqueue_due({job.name: job}, jobs.Queue("here"))
    assert OrmQ.objects.count() == 1


def test_task_whose_lease_passed_to_another_worker_does_nothing(db, monkeypatch):
    done = []
    job = Job("example", lambda: done.append(True), timedelta(0))
    monkeypatch.setattr(leases, "all_jobs", lambda: {job.name: job})
    late = leases.claim(job, "here")
    JobState.objects.update(leased_until=Now())
    current = leases.claim(job, "there")

    leases.run(job.name, late)
    assert done == []
    leases.run(job.name, current)
    assert done == [True]
