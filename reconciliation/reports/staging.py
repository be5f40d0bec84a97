"""Reads a whole file into a temporary table and checks it, before any of it is stored."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from django.db import connection, transaction

from reconciliation.models.reports import Report
from reconciliation.reports.formats import entries, open_report
from refunds import clock, configuration
from refunds.clients import capabilities_of
from refunds.domain.identity import stem_of
from refunds.models import Account
from refunds.providers.reports import Entry, Movement
from refunds.spreadsheets.reading import TableError

BATCH_ROWS = 10_000
_ZONE_MARGIN = timedelta(days=1)  # The provider's days may be those of another time zone.

_COLUMNS = {
    **{"line": "integer", "provider_id": "text", "identity": "text", "kind": "text"},
    **{"label": "text", "happened_at": "timestamptz", "payment_reference": "text"},
    **{"marker": "text", "amount_minor": "bigint", "currency": "text"},
    **{"other_scale_minor": "bigint", "may_be_converted": "boolean", "is_instalment": "boolean"},
    **{"created_at": "timestamptz", "settled_minor": "bigint", "settled_currency": "text"},
    **{"fee_minor": "bigint", "fee_currency": "text", "exchange_rate": "numeric", "payout": "text"},
}
_CREATE = f"CREATE TEMPORARY TABLE staged ({', '.join(map(' '.join, _COLUMNS.items()))})"
_ANALYZE = "ANALYZE staged (line, provider_id, kind, payment_reference, is_instalment, created_at)"
_ANALYZE_STORED = """
ANALYZE reconciliation_reportline (report_id, number, row_id), reconciliation_reportrow
    (id, account_id, provider_id, kind, marker, outcome, provider_refund_id, case_id)"""
_COPY = f"COPY staged ({', '.join(_COLUMNS)}) FROM STDIN (FORMAT binary)"

_ADD_UP_INSTALMENTS = """
UPDATE staged SET identity = whole.identity, happened_at = whole.happened_at,
    created_at = whole.created_at, amount_minor = whole.amount, settled_minor = whole.settled,
    fee_minor = whole.fee
FROM (
    SELECT provider_id, kind, currency, payout, min(identity) AS identity,
        min(happened_at) AS happened_at, min(created_at) AS created_at,
        sum(amount_minor) AS amount, sum(settled_minor) AS settled, sum(fee_minor) AS fee
    FROM staged WHERE is_instalment GROUP BY provider_id, kind, currency, payout
) whole
WHERE is_instalment AND (staged.provider_id, staged.kind, staged.currency, staged.payout)
    = (whole.provider_id, whole.kind, whole.currency, whole.payout)"""

# A row with no id may be here under another identity: from a file that had no column for the
# payout, or from release 0.1.0, which went by the day in the file's own time zone.
_RECOGNISE = """
UPDATE staged SET identity = old.identity FROM reconciliation_reportrow old
WHERE staged.created_at IS NOT NULL
    AND old.account_id = %s AND old.provider_id = staged.provider_id AND old.kind <> 'withdrawn'
    AND lower(old.label) = lower(staged.label)
    AND (coalesce(old.created_at, old.happened_at) AT TIME ZONE 'UTC')::date
        = (staged.created_at AT TIME ZONE 'UTC')::date
    AND (old.payout = staged.payout OR '' IN (old.payout, staged.payout))"""

_FIND_SEVERAL = """
CREATE TEMPORARY TABLE several AS
SELECT provider_id FROM staged GROUP BY provider_id HAVING count(*) > 1"""

_CONTRADICTION = """
SELECT min(line), max(line) FROM staged JOIN several USING (provider_id)
GROUP BY provider_id, identity
HAVING min(amount_minor) <> max(amount_minor) OR min(currency) <> max(currency) LIMIT 1"""

# Whose ids the file holds. The surer kind of sign decides: a mistaken import leaves the other.
_SIGNS = """(
    SELECT account_id AS name, line, true AS is_sure
    FROM staged JOIN refunds_refund ours ON ours.key = marker WHERE marker <> ''
    UNION ALL SELECT account_id, line, refund_id IS NOT NULL OR is_swept
    FROM staged JOIN refunds_providerrefund USING (provider_id) WHERE NOT overruled
    UNION ALL SELECT known.account_id, line, known.read_at IS NOT NULL
    FROM staged JOIN refunds_payment known ON known.provider_id = payment_reference
    WHERE known.account_id = ANY(%(names)s) AND (known.read_at IS NOT NULL OR EXISTS (
        SELECT FROM refunds_refund WHERE payment_id = known.id AND first_sent_at IS NOT NULL))
    UNION ALL SELECT account_id, line, false
    FROM staged JOIN reconciliation_reportrow old USING (provider_id) WHERE old.kind <> 'withdrawn'
) signs WHERE name = ANY(%(names)s)"""
_ANY_SURE_SIGN = f"SELECT 1 FROM {_SIGNS} AND is_sure LIMIT 1"
_OWNERS = f"SELECT name, min(line), bool_or(is_sure) FROM {_SIGNS} GROUP BY name ORDER BY name"


class NoRows(TableError):
    """Nothing shows which days the file is of."""


@contextmanager
def staged(report: Report, path: Path, progress: Callable[[Report], None]) -> Iterator[None]:
    """Fills in what the file says of itself, without saving `report`."""
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS pg_temp.staged, pg_temp.several")
        cursor.execute(_CREATE)
        _read(report, path, progress)
        cursor.execute(_ANALYZE)
        cursor.execute(_ADD_UP_INSTALMENTS)
        cursor.execute(_RECOGNISE, [report.account_id])
        cursor.execute(_FIND_SEVERAL)
        cursor.execute("ANALYZE several")
        cursor.execute(_CONTRADICTION)
        if lines := cursor.fetchone():
            raise TableError(f"It repeats line {lines[0]} with another amount.", line=lines[1])
        _refuse_another_accounts(report.account)
        yield
        cursor.execute("DROP TABLE staged, several")
        if report.refund_rows >= BATCH_ROWS:  # Matching is planned before autovacuum comes round.
            cursor.execute(_ANALYZE_STORED)


def _refuse_another_accounts(account: Account) -> None:
    names = list(Account.objects.filter(provider=account.provider).values_list("pk", flat=True))
    if len(names) < 2:
        return
    with connection.cursor() as cursor:
        cursor.execute(_ANY_SURE_SIGN, {"names": [account.name]})
        if cursor.fetchone():
            return
        cursor.execute(_OWNERS, {"names": names})
        signs = cursor.fetchall()
    sure = {name: line for name, line, is_sure in signs if is_sure}
    owners = sure or {name: line for name, line, _ in signs}
    if owners and account.name not in owners:
        other = min(owners)
        problem = f"The file holds refunds of the account {other}, and none of this one's."
        advice = "" if sure else " If a report was imported there by mistake, withdraw it first."
        raise TableError(problem + advice, line=owners[other])


def _read(report: Report, path: Path, progress: Callable[[Report], None]) -> None:
    with path.open("rb") as file:
        report.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    settings = configuration.account_settings(report.account_id)
    report.rows_read = report.refund_rows = 0
    start, end = report.starts_at, report.ends_at
    stated = (start, end) if start and end else None
    found: list[datetime] = []  # The times of the first row and the last.
    has_stated_day = False
    with open_report(
        lambda: path.open("rb"),
        provider=settings.provider,
        zone=clock.zone(),
        merchant=getattr(settings, capabilities_of(settings.provider).merchant_setting, ""),
        stated_period=stated,
    ) as source:
        report.format = source.label
        report.has_markers = source.marker_column in source.table.positions
        unread = entries(source)
        while times := _copy(islice(unread, BATCH_ROWS), report):
            found = [min(found + times), max(found + times)]
            if stated and not has_stated_day:
                has_stated_day = any(_overlap(stated, at, at) for at in times)
            report.rows_read += len(times)
            report.percent = source.table.percent_read
            progress(report)
        if source.period:
            found, has_stated_day = list(source.period), _overlap(stated, *source.period)
    if stated and found and not has_stated_day:
        raise TableError(
            f"The file runs from {_days(found)}, and has nothing in the days stated, "
            f"{_days(stated)}. Check the file and the days."
        )
    # Rows outside the stated days still count, but say nothing of what else those days hold.
    covered = source.period or stated or found
    if not covered:
        raise NoRows("The report has no rows. If that is right, state the days that it covers.")
    if covered[0] > report.created_at + _ZONE_MARGIN:
        raise TableError(f"The file runs from {_days(covered)}, which is in the future.")
    report.starts_at, report.ends_at = (min(at, report.created_at) for at in covered)


def _overlap(stated: tuple[datetime, datetime] | None, start: datetime, end: datetime) -> bool:
    if stated is None:
        return False
    return stated[0] - _ZONE_MARGIN <= end and start <= stated[1] + _ZONE_MARGIN


def _days(ends: Sequence[datetime]) -> str:
    return " to ".join(str(clock.local_date(at)) for at in ends)


def _copy(batch: Iterable[Entry], report: Report) -> list[datetime]:
    """PostgreSQL takes in each refund row while the next is read. Gives the time of every row."""
    times = []
    with (
        transaction.atomic(),
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy(_COPY) as copy,
    ):
        copy.set_types(list(_COLUMNS.values()))
        for entry in batch:
            times.append(entry.at)
            if entry.movement:
                copy.write_row(_columns(entry, entry.movement))
                report.refund_rows += 1
    return times


def _columns(entry: Entry, row: Movement) -> tuple[Any, ...]:
    marker, settled, fee = row.marker.lower(), row.settled, row.fee
    return (
        entry.line,
        row.refund_id,
        row.identity,
        row.kind,
        row.label,
        entry.at,
        row.payment_id,
        # Any other text in the marker's place is somebody's own, and may name a customer.
        marker if marker and stem_of(marker) else "",
        row.money.minor,
        row.money.currency,
        row.other_scale_minor,
        row.may_be_converted,
        row.is_instalment,
        row.created_at,
        settled.minor if settled else None,
        settled.currency if settled else "",
        fee.minor if fee else None,
        fee.currency if fee else "",
        row.exchange_rate,
        row.payout,
    )
