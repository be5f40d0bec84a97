"""Queues the jobs that have work. While none has, that takes one query."""

import time
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet
from django.db.models.functions import Now
from django_q.brokers import get_broker

from refunds import jobs

PATIENCE_SECONDS = 60


class DueJobs:
    """Retries and sweeps fall due by the clock, and a killed run leaves its work behind."""

    def __init__(self) -> None:
        self._jobs = jobs.all_jobs()
        self._check_at = dict.fromkeys(self._jobs, time.monotonic())
        # Built once, since building a query costs many times more than running it.
        self._conditions: dict[str, str] = {}

    def enqueue(self) -> None:
        now = time.monotonic()
        names = [name for name, at in self._check_at.items() if at <= now]
        worth_asking = self._worth_asking(names)
        # If every process is busy, more tasks would only pile up.
        is_busy = worth_asking and get_broker().queue_size()
        for name in names:
            job = self._jobs[name]
            if name in worth_asking:
                if is_busy and now < self._check_at[name] + PATIENCE_SECONDS:
                    continue
                if job.is_due():
                    jobs.enqueue(name)
            self._check_at[name] = now + job.check_seconds

    def _worth_asking(self, names: list[str]) -> set[str]:
        for name in set(names) - set(self._conditions):
            reasons = self._jobs[name].reasons_to_ask(Now())
            tests = ["true"] if reasons is None else ["false", *map(_exists, reasons)]
            self._conditions[name] = " OR ".join(tests)
        with connection.cursor() as cursor:
            cursor.execute("SELECT " + ", ".join(self._conditions[name] for name in names))
            return {name for name, found in zip(names, cursor.fetchone(), strict=True) if found}


def _exists(rows: QuerySet[Any]) -> str:
    try:
        sql, values = rows.values("pk")[:1].query.sql_with_params()
    except EmptyResultSet:
        return "false"
    return f"({connection.ops.compose_sql(sql, values)}) IS NOT NULL"  # type: ignore[attr-defined]
