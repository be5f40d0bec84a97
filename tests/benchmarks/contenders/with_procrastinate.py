"""A Procrastinate job a refund, with retries, and the sweep for stalled jobs that its docs give."""

from functools import cache

import procrastinate

from tests.benchmarks.contenders import job, main

IN_FLIGHT = 4
connector = procrastinate.PsycopgConnector(conninfo=job.DATABASE_URL, max_size=IN_FLIGHT)
app = procrastinate.App(connector=connector)
refund = app.task(name="refund", retry=procrastinate.RetryStrategy(max_attempts=8, wait=1))(
    job.refund
)


@app.periodic(cron="* * * * * */5")
@app.task(name="retry_stalled", queueing_lock="retry_stalled", priority=1)
async def retry_stalled(timestamp):
    for stalled in await app.job_manager.get_stalled_jobs():
        await app.job_manager.retry_job(stalled)


@cache
def opened():
    return app.open()


def set_up():
    job.create_tables()
    opened().schema_manager.apply_schema()


def release(payments):
    opened()
    refund.batch_defer(*({"payment": payment} for payment in payments))


def work():
    app.run_worker(concurrency=IN_FLIGHT)


main(work=work, set_up=set_up, want=job.want, release=release, unfinished=job.unfinished)
