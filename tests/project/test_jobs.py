"""Background jobs, on real django-q2 clusters."""

import signal
from dataclasses import replace
from datetime import timedelta

import psutil
import pytest
from django.core.cache import cache
from django.db import connection, transaction
from django.utils import timezone
from django_q.models import OrmQ, Schedule
from django_q.tasks import async_task, result

from reconciliation import processing
from reconciliation.models import Sweep
from refunds import clock, jobs, notifications
from refunds.jobs import Job
from refunds.outbound import deliveries
from refunds.project.running import broker, cluster
from refunds.project.running.due_jobs import DueJobs
from tests.project.installation import eventually, family_of, is_running

RUN = """
import os, pathlib, sys, time, django
django.setup()
from refunds import jobs
from refunds.jobs import Job
from refunds.project.running import cluster
from refunds.project.running.processes import Child

def note(name):
    with (pathlib.Path(sys.argv[1]) / f"{name}.runs").open("a") as runs:
        print(os.getpid(), file=runs)

def work(name):
    note(name)
    if name == "broken":
        raise ValueError("broken on purpose")
    time.sleep(600 if name.startswith("slow") else 0)

ACCOUNTS = ["slow", "slow2", "slow3", "slow4", "broken", "quick"]
JOBS = [
    Job("account:", work, parts=lambda: ACCOUNTS, has_work=lambda: ACCOUNTS, check_seconds=0),
    Job("daily", lambda: note("daily"), minutes=24 * 60),
    Job("idle", lambda: note("idle"), has_work=lambda: False),
]
jobs.all_jobs = lambda: {job.name: job for job in JOBS}
jobs.FROZEN_AFTER = sys.argv[2]
cluster.TICK_SECONDS = 0.2
Child("jobs", cluster.run, own_group=True).join(600)
"""


@pytest.fixture
def start(install, database_url, tmp_path, settings):
    desk = install(DATABASE_URL=database_url, REFUND_DESK_SECRET_KEY=settings.SECRET_KEY)
    return lambda frozen_after="60s": desk.start_python("-c", RUN, tmp_path, frozen_after)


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
    workers = [start("3s"), start("3s")]
    eventually(lambda: all(len(family_of(worker)) == 7 for worker in workers))
    eventually(lambda: runs("slow") and runs("daily") and runs("broken"))
    runs_again(runs)

    assert [len(runs(name)) for name in ("slow", "daily", "idle")] == [1, 1, 0]
    assert Job("account:", print).failures(["broken", "quick"]).keys() == {"broken"}
    assert "broken on purpose" in "".join(worker.log.read_text() for worker in workers)
    with transaction.atomic():  # The tasks of a cluster that runs are left to it.
        taken = OrmQ.objects.create(key="other", lock=timezone.now() + timedelta(minutes=1))
        cluster.requeue_if_alone()
        assert OrmQ.objects.get(pk=taken.pk).lock == taken.lock
        taken.delete()
    task = async_task("math.factorial", 4)
    eventually(lambda: result(task) == 24)

    (holder,) = [each for each in workers if runs("slow")[0] in [p.pid for p in family_of(each)]]
    frozen = family_of(holder)
    for process in frozen:
        process.suspend()
    try:
        eventually(lambda: len(runs("slow")) == 2)
    finally:
        for process in frozen:
            process.resume()
    eventually(lambda: not psutil.pid_exists(runs("slow")[0]))

    children = [child for worker in workers for child in family_of(worker)]
    for worker in workers:
        worker.kill()
    eventually(lambda: not any(map(is_running, children)))


def test_jobs_go_on_after_lost_connections_and_a_frozen_cluster(start, runs):
    lost = async_task("math.factorial", 3)  # Taken by a worker that was then killed.
    OrmQ.objects.update(lock=timezone.now() + timedelta(seconds=cluster.Conf.RETRY))
    worker = start()
    eventually(lambda: runs("slow") and result(lost) == 6)
    first_sentinel = psutil.Process(runs("slow")[0]).parent()
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE datname = current_database() AND pid <> pg_backend_pid()"
        )
    eventually(lambda: not is_running(first_sentinel))
    runs_again(runs)

    before = len(runs("slow"))
    sentinel = psutil.Process(runs("slow")[-1]).parent()
    frozen = [sentinel, *sentinel.children()]
    assert sentinel in family_of(worker)
    for process in reversed(frozen):
        process.send_signal(signal.SIGSTOP)
    eventually(lambda: len(runs("slow")) > before)
    assert not any(map(is_running, frozen))


def test_the_task_of_a_killed_worker_passes_to_one_that_lives(start, runs):
    workers = [start(), start()]
    eventually(lambda: all(len(family_of(worker)) == 7 for worker in workers) and runs("quick"))
    runs_again(runs)
    with transaction.atomic():
        taken = async_task("math.factorial", 3)
        row = OrmQ.objects.filter(pk__in=[q.pk for q in OrmQ.objects.all() if q.task_id() == taken])
        row.update(lock=timezone.now() + timedelta(seconds=cluster.Conf.RETRY))
    runs_again(runs)
    assert result(taken) is None

    workers[0].kill()

    eventually(lambda: result(taken) == 6)


def test_job_waiting_in_the_queue_is_not_queued_again(db, monkeypatch):
    job = Job("example", print, has_work=lambda: True, check_seconds=0)
    monkeypatch.setattr(jobs, "all_jobs", lambda: {job.name: job})
    due_jobs = DueJobs()
    for _ in range(3):
        due_jobs.enqueue()
    assert OrmQ.objects.count() == 1

    monkeypatch.setattr("refunds.project.running.due_jobs.PATIENCE_SECONDS", 0)
    due_jobs.enqueue()  # A queue that never empties does not keep a job out for ever.
    assert OrmQ.objects.count() == 2


def test_a_job_is_found_due_at_its_first_part_with_work(db):
    unasked = iter(["a", "b", "c"])
    assert Job("example", print, parts=lambda: "abc", has_work=lambda: unasked).is_due()
    assert list(unasked) == ["b", "c"]


def queued_jobs():
    return {queued.args()[0] for queued in OrmQ.objects.all()}


def test_one_query_finds_that_no_job_is_due_and_one_that_is(
    desk, monkeypatch, django_assert_num_queries
):
    desk.configure(subscribers=[{"url": "http://127.0.0.1:9/", "secret": "whsec_" + "ab" * 32}])
    deliveries.register_configured_subscribers()
    often = {name: job for name, job in jobs.all_jobs().items() if job.check_seconds < 10}
    at_once = {name: replace(job, check_seconds=0) for name, job in often.items()}
    monkeypatch.setattr(jobs, "all_jobs", lambda: at_once)
    desk.clock.advance(seconds=(timezone.now() - clock.now()).total_seconds())
    due_jobs = DueJobs()
    due_jobs.enqueue()
    assert queued_jobs() == {"listen:"}  # A new account has not been swept.
    OrmQ.objects.all().delete()
    processing.drain(desk.account, time_box=jobs.TIME_BOX)
    Sweep.objects.update(covered_to=timezone.now())

    with django_assert_num_queries(1):
        due_jobs.enqueue()

    desk.request()
    cache.set("job-failures:review_overdue", (1, clock.now() - jobs.RETRY_AFTER_FAILURE))
    due_jobs.enqueue()
    assert queued_jobs() == {"deliver-", "review_overdue"}


def test_the_broker_sleeps_until_a_task_is_due(transactional_db, monkeypatch):
    waits = []
    monkeypatch.setattr(notifications, "wait", lambda seconds, **_: waits.append(seconds))
    queue = broker.Broker()
    queue.stop_signal = -1
    assert queue.dequeue() is None
    jobs.enqueue("alerts")
    assert [each.channel for each in connection.connection.notifies(timeout=0)] == [broker.CHANNEL]
    OrmQ.objects.update(lock=timezone.now() + timedelta(seconds=20))  # From a fast clock.
    assert queue.dequeue() is None
    assert waits[0] == broker.LONGEST_WAIT_SECONDS and 0 < waits[1] <= 20
    OrmQ.objects.update(lock=timezone.now())
    assert len(queue.dequeue()) == 1
    connection.close()


def test_a_task_rolls_back_with_the_work_that_it_was_for(db):
    with transaction.atomic():
        jobs.enqueue("batch_uploads")
        transaction.set_rollback(True)
    assert not OrmQ.objects.exists()


def test_failures_are_counted_and_retried_until_a_run_succeeds(desk, transactional_db):
    outcomes = [1, 0, 0]
    job = Job("hourly", lambda: 1 / outcomes.pop(), minutes=60)
    assert not job.is_due()
    for count in (1, 2):
        job.run_part("")
        assert job.failures([""])[""][0] == count
        assert not job.is_due()
        desk.clock.advance(seconds=10)
        assert job.is_due()
    job.run_part("")
    assert job.failures([""]) == {}


@pytest.mark.parametrize("step", [timedelta(minutes=5), timedelta(days=365)])
def test_a_clock_step_strands_no_task_or_schedule(db, monkeypatch, step):
    jobs.enqueue("alerts")
    OrmQ.objects.update(lock=timezone.now() + timedelta(seconds=cluster.Conf.RETRY))
    taken = OrmQ.objects.get()
    ahead = timezone.now() + step
    with monkeypatch.context() as wrong_clock:
        wrong_clock.setattr(timezone, "now", lambda: ahead)
        jobs.enqueue("alerts")
    cluster.install_schedules()
    Schedule.objects.update(next_run=ahead)

    cluster.rescue_from_clock_step()

    assert list(OrmQ.objects.filter(lock__gt=timezone.now())) == [taken]
    assert Schedule.objects.get(name="review_overdue").next_run <= timezone.now()
