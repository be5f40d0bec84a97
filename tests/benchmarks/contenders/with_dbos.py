"""A DBOS workflow a refund. Its two checkpoints stand for the attempt and the outcome."""

import threading
from functools import cache

from dbos import DBOS, DBOSClient

from tests.benchmarks.contenders import job, main

IN_FLIGHT = 128
RETRIES = {"retries_allowed": True, "max_attempts": 8}
check = DBOS.step(name="check", **RETRIES)(job.check)
send = DBOS.step(name="send", **RETRIES)(job.send)


@DBOS.workflow(name="refund")
def refund(payment):
    return check(payment) or send(payment)


def launch():
    config = {"name": "refunds", "application_version": "1", "log_level": "ERROR"}
    DBOS(config={**config, "system_database_url": job.DATABASE_URL})
    DBOS.launch()
    DBOS.register_queue("refunds", worker_concurrency=IN_FLIGHT, polling_interval_sec=0.05)


def set_up():
    launch()
    DBOS.destroy()


@cache
def client():
    return DBOSClient(system_database_url=job.DATABASE_URL)


def release(payments):
    for payment in payments:
        options = {"queue_name": "refunds", "workflow_name": "refund", "workflow_id": payment}
        client().enqueue(options, payment)


def unfinished():
    left = "SELECT count(*) FROM dbos.workflow_status WHERE status <> 'SUCCESS'"
    return job.database().execute(left).fetchone()[0]


def work():
    launch()
    threading.Event().wait()


main(work=work, set_up=set_up, want=len, release=release, unfinished=unfinished)
