"""A django-q2 task a refund, on the ORM broker. Its one worker process runs a task at a time."""

import dj_database_url
import django
from django.conf import settings
from django.core.management import call_command

from tests.benchmarks.contenders import job, main

settings.configure(
    SECRET_KEY="benchmark",
    INSTALLED_APPS=["django_q"],
    DATABASES={"default": dj_database_url.parse(job.DATABASE_URL, conn_max_age=None)},
    Q_CLUSTER={
        "orm": "default",
        "workers": 1,
        "bulk": 16,
        "poll": 0.05,
        "timeout": 30,
        "retry": 35,
        "save_limit": -1,
        "recycle": 1_000_000,
        "log_level": "ERROR",
    },
)
django.setup()


def set_up():
    job.create_tables()
    call_command("migrate", verbosity=0)


def release(payments):
    from django_q.tasks import async_task

    for payment in payments:
        async_task("tests.benchmarks.contenders.job.refund", payment)


def work():
    call_command("qcluster")


main(work=work, set_up=set_up, want=job.want, release=release, unfinished=job.unfinished)
