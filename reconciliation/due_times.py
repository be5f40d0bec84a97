"""Frees the work that a clock step has stranded.

A time that was stored while the clock ran ahead lies in the far future once the clock is put
right. Whatever is due later than its longest wait allows is made due now. Doing such work early is
safe: replay windows and quiet periods are not due times, and have rules of their own.
"""

import logging
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet, Value
from django.db.models.functions import Greatest, Least

from reconciliation import posting
from reconciliation.alerts import announcing
from reconciliation.inbound import provider_events
from reconciliation.models import AlertChannel, StoredNotice, Sweep
from refunds import clients, clock, configuration
from refunds.config.account import AccountSettings
from refunds.domain import circuit_breaker, schedule
from refunds.domain.schedule import Work, seconds_allowed
from refunds.models import Account, Delivery, Heartbeat, LedgerPosting, Refund
from refunds.outbound import deliveries

logger = logging.getLogger(__name__)

SLACK_SECONDS = 30  # For rows that are written while this runs, and machines that differ a little.
# Sweeps on a clock that ran ahead asked about the future, and nothing says for how long.
SWEEP_AGAIN = timedelta(days=28)


def bring_forward() -> int:
    """Gives how many rows it changed."""
    config, now = configuration.current(), clock.now()
    alike = defaultdict(list)  # Accounts with the same waits share their queries.
    for name, each in config.accounts.items():
        lease = seconds_allowed(each)
        waits_key = (each.provider, lease, each.pending_overdue_seconds, *each.recheck_seconds)
        alike[waits_key].append(name)
    count = sum(_of_accounts(names, config.accounts[names[0]], now) for names in alike.values())
    longest_gap = max(config.alerts.gap_seconds, *announcing.RETRY_SECONDS)
    count += _make_due(AlertChannel.objects.all(), "quiet_until", now, [longest_gap])
    # A posting's wait is stored before its call, so it is the next step of the backoff.
    postings = LedgerPosting.objects.all()
    count += _make_due(postings, "next_try_at", now, posting.RETRY_SECONDS, tries="failures")
    for subscriber in config.subscribers:
        theirs = Delivery.objects.filter(subscriber=subscriber.identity)
        waits = [0, *deliveries.RETRY_SECONDS]
        count += _make_due(theirs, "next_try_at", now, waits, tries="failures")
    Heartbeat.objects.filter(_beyond("seen_at", now, 0)).delete()  # Or a dead worker looks alive.
    if count:
        logger.warning("%s stored times lay too far ahead, as after a clock step.", count)
    return count


def _of_accounts(names: list[str], settings: AccountSettings, now: datetime) -> int:
    accounts, sweeps = Account.objects.filter(pk__in=names), Sweep.objects.filter(account__in=names)
    longest_probe = max(*circuit_breaker.RISKY_PROBE_SECONDS, seconds_allowed(settings))
    events = StoredNotice.objects.filter(account__in=names)
    retries = [0, *(min(s, provider_events.LONGEST_WAIT_SECONDS) for s in settings.recheck_seconds)]
    swept_ahead = sweeps.filter(_beyond("covered_to", now, 0) | _beyond("started_at", now, 0))
    start = Greatest(Value(now - SWEEP_AGAIN), Least("watched_since", Value(now)))
    return (
        _of_refunds(names, settings, now)
        + _make_due(accounts, "calm_until", now, [circuit_breaker.LONGEST_BACKOFF_SECONDS])
        + _make_due(accounts, "probe_at", now, [longest_probe])
        + _make_due(accounts, "last_answer_at", now, [0])
        + _make_due(events, "due_at", now, retries, tries="tries")
        + _make_due(sweeps, "retry_at", now, retries, tries="failures")
        + _update(
            swept_ahead,
            covered_to=Least("covered_to", start),
            looked_back_at=Least("looked_back_at", start),
            started_at=None,
            since=None,
            cursor=None,
        )
    )


def _of_refunds(names: list[str], settings: AccountSettings, now: datetime) -> int:
    refunds, lease = Refund.objects.filter(account__in=names), seconds_allowed(settings)
    waits = [lease, *(step * schedule.MOST_JITTER for step in settings.recheck_seconds)]
    longest = max(waits)
    if not clients.capabilities_of(settings.provider).has_lookup:
        longest = max(longest, settings.pending_overdue_seconds)
    # Its call may be in flight, so an open attempt gets its whole time again.
    in_flight = refunds.filter(
        _beyond("attempt_deadline", now, lease), work=Work.EXPIRE, next_action_at__isnull=False
    )
    deadline = now + timedelta(seconds=lease)
    urgent = refunds.filter(work__in=set(Work) - {Work.EXPIRE, Work.FOLLOW})
    return (
        _update(in_flight, attempt_deadline=deadline, next_action_at=deadline)
        + _make_due(refunds.filter(work=Work.EXPIRE), "next_action_at", now, [lease])
        + _make_due(urgent, "next_action_at", now, waits, tries="rechecks")
        # These are many, and one bound lets the index pass over them.
        + _make_due(refunds.filter(work=Work.FOLLOW), "next_action_at", now, [longest])
    )


def _make_due(
    rows: QuerySet[Any], field: str, now: datetime, waits: Sequence[float], *, tries: str = ""
) -> int:
    """`waits` has the longest wait for each count in the column `tries`. The last is for all."""
    *earlier, longest = accumulate(waits, max)
    too_late = _beyond(field, now, longest)
    for count, wait in enumerate(earlier):
        too_late |= _beyond(field, now, wait) & Q(**{f"{tries}__lte": count})
    return _update(rows.filter(_beyond(field, now, waits[0]), too_late), **{field: now})


def _beyond(field: str, now: datetime, seconds: float) -> Q:
    return Q(**{f"{field}__gt": now + timedelta(seconds=seconds + SLACK_SECONDS)})


def _update(rows: QuerySet[Any], **values: object) -> int:
    """Never waits for a lock: a row that is busy is left to the next round."""
    if not rows.exists():
        return 0
    with transaction.atomic():
        free = rows.select_for_update(skip_locked=True, no_key=True).values("pk")
        return int(rows.filter(pk__in=free).update(**values))
