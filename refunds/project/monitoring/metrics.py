"""Prometheus gauges. They come from the database, so every process gives the same answer.

Each query reads open work or the last few minutes through an index, never the whole history.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection
from django.db.models import Count, Min, Sum
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from refunds import clock
from refunds.domain.money import Money
from refunds.domain.states import UNRESOLVED, UNSENT, State
from refunds.jobs import all_jobs
from refunds.models import Account, Case, Heartbeat, Observation, Refund
from refunds.queries.events import subscriber_summaries

OPEN_STATES = sorted(UNSENT | UNRESOLVED)
RECENT_SECONDS = 300
MOST_RECENT_CALLS = 20_000
QUANTILES = [0.5, 0.9, 0.99]


class DeskCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        now = clock.now()
        accounts = list(Account.objects.filter(is_configured=True))
        yield from _refunds([account.name for account in accounts], now)
        yield from _accounts(accounts)
        yield from _provider_calls()
        yield from _workers(now)
        yield _deliveries()


def _gauge(name: str, meaning: str, labels: str, rows: Iterable[Sequence[Any]]) -> Metric:
    """Each row is its label values, then its figure."""
    gauge = GaugeMetricFamily(f"refund_desk_{name}", meaning, labels=labels.split())
    for *values, figure in rows:
        gauge.add_metric([str(value) for value in values], float(figure))
    return gauge


def _refunds(accounts: list[str], now: datetime) -> Iterator[Metric]:
    counts = {(account, str(state)): 0 for account in accounts for state in OPEN_STATES}
    ages = dict.fromkeys(counts, 0.0)
    amounts = []
    for account, state, currency, count, minor, since in (
        Refund.objects.filter(state__in=OPEN_STATES)
        .values_list("account", "state", "currency")
        .annotate(Count("id"), Sum("amount_minor"), Min("state_since"))
    ):
        group = (account, state)
        counts[group] = counts.get(group, 0) + count
        ages[group] = max(ages.get(group, 0), (now - since).total_seconds())
        if state == State.UNKNOWN:
            amounts.append((account, currency, Money(int(minor), currency).major))
    yield _gauge(
        "refunds",
        "Refunds that have not ended.",
        "account state",
        ((*group, count) for group, count in counts.items()),
    )
    yield _gauge(
        "oldest_refund_seconds",
        "The longest that a refund has been in this state.",
        "account state",
        ((*group, age) for group, age in ages.items()),
    )
    yield _gauge(
        "unknown_amount", "Money in unknown refunds, in major units.", "account currency", amounts
    )
    yield _gauge(
        "open_cases",
        "Cases that are open.",
        "account kind",
        Case.objects.filter(closed_at=None).values_list("account", "kind").annotate(Count("id")),
    )


def _accounts(accounts: list[Account]) -> Iterator[Metric]:
    yield _gauge(
        "account_paused",
        "1 while the account is paused.",
        "account",
        ((account.name, account.paused) for account in accounts),
    )
    yield _gauge(
        "account_trouble",
        "1 while the provider is down, or refuses the credentials or the balance.",
        "account trouble",
        ((account.name, account.trouble, 1) for account in accounts if account.trouble),
    )


def _provider_calls() -> Iterator[Metric]:
    # An id begins with the time in milliseconds, so the primary key finds the recent rows.
    first_id = UUID(int=int((time.time() - RECENT_SECONDS) * 1000) << 80)
    with connection.cursor() as cursor:
        cursor.execute(
            f"""
            SELECT account, source, outcome, count(*),
                   percentile_disc(%s::float8[]) WITHIN GROUP (ORDER BY seconds)
            FROM (
                SELECT (SELECT account_id FROM {Refund._meta.db_table} WHERE id = refund_id)
                           AS account,
                       source, outcome, date_part('epoch', recorded_at - asked_at) AS seconds
                FROM {Observation._meta.db_table}
                WHERE id >= %s AND refund_id IS NOT NULL
                  AND source IN ('reply', 'replay', 'lookup')
                ORDER BY id DESC LIMIT %s
            ) AS recent
            GROUP BY GROUPING SETS ((account, source, outcome), (account, source))
            """,
            [QUANTILES, first_id, MOST_RECENT_CALLS],
        )
        rows = cursor.fetchall()
    yield _gauge(
        "recent_provider_calls",
        "Sends (reply), replays and lookups recorded in the last five minutes.",
        "account source outcome",
        (row[:4] for row in rows if row[2] is not None),
    )
    yield _gauge(
        "provider_latency_seconds",
        "From asking the provider to recording its answer, over the last five minutes.",
        "account source quantile",
        (
            (account, source, quantile, seconds)
            for account, source, outcome, _, latencies in rows
            if outcome is None
            for quantile, seconds in zip(QUANTILES, latencies, strict=True)
        ),
    )


def _deliveries() -> Metric:
    return _gauge(
        "deliveries",
        "Outbound webhooks that have not arrived. A failed one needs a person.",
        "subscriber status",
        (
            (subscriber.name, status, count)
            for subscriber in subscriber_summaries()
            if subscriber.configured
            for status, count in (("waiting", subscriber.waiting), ("failed", subscriber.failed))
        ),
    )


def _workers(now: datetime) -> Iterator[Metric]:
    silences = [(now - beat.seen_at).total_seconds() for beat in Heartbeat.objects.all()]
    alive = sum(silence < Heartbeat.SILENT_AFTER_SECONDS for silence in silences)
    yield _gauge("workers", "Workers with a recent heartbeat.", "", [[alive]])
    yield _gauge(
        "worker_heartbeat_age_seconds",
        "Since the latest heartbeat of any worker.",
        "",
        [[min(silences, default=float("inf"))]],
    )
    yield _gauge(
        "job_failures_in_a_row",
        "Failed runs of a background job since it last succeeded.",
        "name",
        _job_failures(),
    )


def _job_failures() -> Iterator[tuple[str, int]]:
    for job in all_jobs().values():
        failures = job.failures(job.parts())
        for part in job.parts():
            yield job.name + part, failures[part][0] if part in failures else 0
