"""Prometheus gauges. They come from the database, so every process gives the same answer.

Each query reads open work or the last few minutes through an index, never the whole history.
"""

import time
from collections.abc import Iterator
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

# Each gauge's name, with its labels, and what it means.
GAUGES = {
    "refunds account state": "Refunds that have not ended.",
    "oldest_refund_seconds account state": "The longest that a refund has been in this state.",
    "unknown_amount account currency": "Money in unknown refunds, in major units.",
    "open_cases account kind": "Cases that are open.",
    "account_paused account": "1 while the account is paused.",
    "account_trouble account trouble": (
        "1 while the provider is down, or refuses the credentials, the balance or the account."
    ),
    "recent_provider_calls account source outcome": (
        "Sends (reply), replays and lookups recorded in the last five minutes."
    ),
    "provider_latency_seconds account source quantile": (
        "From asking the provider to recording its answer, over the last five minutes."
    ),
    "workers": "Workers with a recent heartbeat.",
    "worker_heartbeat_age_seconds": "Since the latest heartbeat of any worker.",
    "job_failures_in_a_row name": "Failed runs of a background job since it last succeeded.",
    "deliveries subscriber status": (
        "Outbound webhooks that have not arrived. A failed one needs a person."
    ),
}
Sample = tuple[Any, ...]  # A gauge's name, its label values, and the figure.


class DeskCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        gauges = {}
        for heading, meaning in GAUGES.items():
            name, *labels = heading.split()
            gauges[name] = GaugeMetricFamily(f"refund_desk_{name}", meaning, labels=labels)
        now = clock.now()
        accounts = list(Account.objects.filter(is_configured=True))
        samples = [*_refunds(accounts, now), *_providers(accounts), *_background_work(now)]
        for name, *values, figure in samples:
            gauges[name].add_metric([str(value) for value in values], float(figure))
        yield from gauges.values()


def _refunds(accounts: list[Account], now: datetime) -> Iterator[Sample]:
    counts = {(account.name, str(state)): 0 for account in accounts for state in OPEN_STATES}
    ages = dict.fromkeys(counts, 0.0)
    for account, state, currency, count, minor, since in (
        Refund.objects.filter(state__in=OPEN_STATES)
        .values_list("account", "state", "currency")
        .annotate(Count("id"), Sum("amount_minor"), Min("state_since"))
    ):
        group = (account, state)
        counts[group] = counts.get(group, 0) + count
        ages[group] = max(ages.get(group, 0), (now - since).total_seconds())
        if state == State.UNKNOWN:
            yield "unknown_amount", account, currency, Money(int(minor), currency).major
    for group, count in counts.items():
        yield "refunds", *group, count
        yield "oldest_refund_seconds", *group, ages[group]
    open_cases = Case.objects.filter(closed_at=None)
    for row in open_cases.values_list("account", "kind").annotate(Count("id")):
        yield "open_cases", *row


def _providers(accounts: list[Account]) -> Iterator[Sample]:
    for each in accounts:
        yield "account_paused", each.name, each.paused
        if each.trouble:
            yield "account_trouble", each.name, each.trouble, 1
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
    for account, source, outcome, count, latencies in rows:
        if outcome is not None:
            yield "recent_provider_calls", account, source, outcome, count
        else:
            for quantile, seconds in zip(QUANTILES, latencies, strict=True):
                yield "provider_latency_seconds", account, source, quantile, seconds


def _background_work(now: datetime) -> Iterator[Sample]:
    silences = [(now - beat.seen_at).total_seconds() for beat in Heartbeat.objects.all()]
    yield "workers", sum(silence < Heartbeat.SILENT_AFTER_SECONDS for silence in silences)
    yield "worker_heartbeat_age_seconds", min(silences, default=float("inf"))
    for job in all_jobs().values():
        failures = job.failures(job.parts())
        for part in job.parts():
            count, _ = failures.get(part, (0, None))
            yield "job_failures_in_a_row", job.name + part, count
    for subscriber in subscriber_summaries():
        if subscriber.configured:
            yield "deliveries", subscriber.name, "waiting", subscriber.waiting
            yield "deliveries", subscriber.name, "failed", subscriber.failed
