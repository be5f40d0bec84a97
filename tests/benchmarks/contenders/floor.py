"""Bare psycopg and httpx on threads. It has no queue, and never takes an attempt up again."""

from concurrent.futures import ThreadPoolExecutor

import psycopg

from tests.benchmarks.contenders import job, main

THREADS = 4


def release(payments):
    job.database().execute("SELECT pg_notify('go', p) FROM unnest(%s::text[]) p", [payments])


def work():
    with (
        psycopg.connect(job.DATABASE_URL, autocommit=True) as feed,
        ThreadPoolExecutor(THREADS) as pool,
    ):
        feed.execute("LISTEN go")
        for (payment,) in feed.execute(
            "SELECT payment FROM wanted EXCEPT SELECT payment FROM attempt"
        ):
            pool.submit(job.refund, payment)
        for notice in feed.notifies():
            pool.submit(job.refund, notice.payload)


main(work=work, set_up=job.create_tables, want=job.want, release=release, unfinished=job.unfinished)
