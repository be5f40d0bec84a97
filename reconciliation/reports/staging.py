"""Reads a whole file into a temporary table, and only then stores its rows, in one commit."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

from django.db import connection
from more_itertools import chunked

from reconciliation.models.reports import Report
from reconciliation.reports.formats import entries, open_report
from refunds import clock, configuration
from refunds.clients import capabilities_of
from refunds.domain.identity import stem_of
from refunds.domain.money import Money
from refunds.providers.reports import Entry, Movement
from refunds.spreadsheets.reading import TableError

BATCH_ROWS = 10_000

_CREATE = """
CREATE TEMPORARY TABLE staged (
    line integer, provider_id text, identity text, kind text, label text, happened_at timestamptz,
    payment_reference text, marker text, amount_minor bigint, currency text,
    other_scale_minor bigint, may_be_converted boolean, is_instalment boolean,
    created_at timestamptz, settled_minor bigint, settled_currency text, fee_minor bigint,
    fee_currency text, exchange_rate numeric, payout text
)"""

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
WHERE old.account_id = %s AND old.provider_id = staged.provider_id
    AND lower(old.label) = lower(staged.label)
    AND (coalesce(old.created_at, old.happened_at) AT TIME ZONE 'UTC')::date
        = (staged.created_at AT TIME ZONE 'UTC')::date
    AND (old.payout = staged.payout OR '' IN (old.payout, staged.payout))"""

# An amount in the balance's currency does not correct one in the customer's.
_KEEP_CUSTOMERS_AMOUNT = """
UPDATE staged SET amount_minor = old.amount_minor, currency = old.currency,
    may_be_converted = old.may_be_converted
FROM reconciliation_reportrow old
WHERE staged.may_be_converted AND old.account_id = %s AND old.currency <> staged.currency
    AND (old.provider_id, old.identity) = (staged.provider_id, staged.identity)"""

_CONTRADICTION = """
SELECT min(line), max(line) FROM staged GROUP BY provider_id, identity
HAVING min(amount_minor) <> max(amount_minor) OR min(currency) <> max(currency) LIMIT 1"""

_OTHER_ACCOUNT = """
SELECT min(line), min(ours.account_id) FROM staged JOIN refunds_refund ours ON ours.key = marker
WHERE marker <> '' HAVING NOT bool_or(ours.account_id = %s)"""

# Ids follow time, so that a refund is matched before its return. A row that is already here
# changes only if this file corrects its amount or adds what an earlier file lacked.
_STORE_ROWS = """
INSERT INTO reconciliation_reportrow AS old (
    account_id, outcome, provider_id, identity, kind, label, happened_at, payment_reference, marker,
    amount_minor, currency, other_scale_minor, may_be_converted, created_at, settled_minor,
    settled_currency, fee_minor, fee_currency, exchange_rate, payout
)
SELECT %(account)s, 'waiting', provider_id, identity, kind, label, happened_at, payment_reference,
    marker, amount_minor, currency, other_scale_minor, may_be_converted, created_at, settled_minor,
    settled_currency, fee_minor, fee_currency, exchange_rate, payout
FROM (SELECT DISTINCT ON (provider_id, identity) * FROM staged
    ORDER BY provider_id, identity, marker DESC) once
ORDER BY happened_at, kind
ON CONFLICT (provider_id, account_id, identity) DO UPDATE SET
    outcome = 'waiting',
    amount_minor = excluded.amount_minor,
    currency = excluded.currency,
    other_scale_minor = excluded.other_scale_minor,
    may_be_converted = excluded.may_be_converted,
    marker = coalesce(nullif(old.marker, ''), excluded.marker),
    payment_reference = coalesce(nullif(old.payment_reference, ''), excluded.payment_reference)
WHERE old.currency <> excluded.currency
    OR (old.may_be_converted AND NOT excluded.may_be_converted)
    OR old.amount_minor NOT IN (excluded.amount_minor, coalesce(excluded.other_scale_minor, -1))
    OR (old.marker = '' AND excluded.marker <> '')
    OR (old.payment_reference = '' AND excluded.payment_reference <> '')"""

# These do not bear on matching. A file that lacks one, or lacks the conversion, takes none away.
_KEEPS_SETTLED = """new.settled_minor IS NULL
    OR (new.settled_currency = new.currency AND old.settled_currency NOT IN ('', new.currency))"""
_UPDATE_FIGURES = f"""
UPDATE reconciliation_reportrow old SET
    settled_minor = CASE WHEN {_KEEPS_SETTLED} THEN old.settled_minor ELSE new.settled_minor END,
    settled_currency =
        CASE WHEN {_KEEPS_SETTLED} THEN old.settled_currency ELSE new.settled_currency END,
    fee_minor = coalesce(new.fee_minor, old.fee_minor),
    fee_currency = coalesce(nullif(new.fee_currency, ''), old.fee_currency),
    exchange_rate = coalesce(new.exchange_rate, old.exchange_rate),
    payout = coalesce(nullif(new.payout, ''), old.payout)
FROM staged new
WHERE old.account_id = %(account)s
    AND (old.provider_id, old.identity) = (new.provider_id, new.identity)
    AND (old.settled_minor, old.fee_minor, old.exchange_rate, old.payout)
        IS DISTINCT FROM (new.settled_minor, new.fee_minor, new.exchange_rate, new.payout)"""

_STORE_LINES = """
INSERT INTO reconciliation_reportline (report_id, number, row_id)
SELECT %(report)s, line, stored.id
FROM staged JOIN reconciliation_reportrow stored USING (provider_id, identity)
WHERE stored.account_id = %(account)s ORDER BY line"""


@contextmanager
def staged(report: Report, path: Path, progress: Callable[[Report], None]) -> Iterator[None]:
    """Fills in what the file says of itself, without saving `report`."""
    with connection.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS pg_temp.staged")
        cursor.execute(_CREATE)
        _read(report, path, progress)
        cursor.execute("ANALYZE staged")
        cursor.execute(_ADD_UP_INSTALMENTS)
        cursor.execute(_RECOGNISE, [report.account_id])
        cursor.execute(_CONTRADICTION)
        if lines := cursor.fetchone():
            raise TableError(f"It repeats line {lines[0]} with another amount.", line=lines[1])
        cursor.execute(_OTHER_ACCOUNT, [report.account_id])
        if other := cursor.fetchone():
            problem = f"The file holds refunds of the account {other[1]}, and none of this one's."
            raise TableError(problem, line=other[0])
        yield
        cursor.execute("DROP TABLE staged")
        if report.new_rows >= BATCH_ROWS:  # Matching is planned before autovacuum comes round.
            cursor.execute("ANALYZE reconciliation_reportrow, reconciliation_reportline")


def store(report: Report) -> None:
    names: dict[str, Any] = {"account": report.account_id, "report": report.pk}
    with connection.cursor() as cursor:
        cursor.execute(_KEEP_CUSTOMERS_AMOUNT, [report.account_id])
        cursor.execute(_UPDATE_FIGURES, names)
        cursor.execute(_STORE_ROWS, names)
        report.new_rows = cursor.rowcount
        cursor.execute(_STORE_LINES, names)


def _read(report: Report, path: Path, progress: Callable[[Report], None]) -> None:
    with path.open("rb") as file:
        report.sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    settings = configuration.account_settings(report.account_id)
    report.rows_read = report.refund_rows = 0
    start, end = report.starts_at, report.ends_at
    with open_report(
        lambda: path.open("rb"),
        provider=settings.provider,
        zone=clock.zone(),
        merchant=getattr(settings, capabilities_of(settings.provider).merchant_setting, ""),
        stated_period=(start, end) if start and end else None,
    ) as source:
        report.format = source.label
        report.has_markers = source.marker_column in source.table.positions
        for batch in chunked(entries(source), BATCH_ROWS):
            rows = [_columns(entry, entry.movement) for entry in batch if entry.movement]
            _copy(rows)
            _widen(report, [entry.at for entry in batch])
            report.rows_read += len(batch)
            report.refund_rows += len(rows)
            report.percent = source.table.percent_read
            progress(report)
        _widen(report, list(source.period or ()))
    if report.starts_at is None:
        raise TableError("The report has no rows. If that is right, state the days that it covers.")


def _widen(report: Report, moments: list[datetime]) -> None:
    if moments := [*moments, *filter(None, (report.starts_at, report.ends_at))]:
        report.starts_at, report.ends_at = min(moments), max(moments)


def _copy(rows: list[tuple[Any, ...]]) -> None:
    with (
        connection.wrap_database_errors,
        connection.cursor() as cursor,
        cursor.copy("COPY staged FROM STDIN") as copy,
    ):
        for row in rows:
            copy.write_row(row)


def _columns(entry: Entry, row: Movement) -> tuple[Any, ...]:
    marker = row.marker.lower()
    return (
        *(entry.line, row.refund_id, row.identity, row.kind.value, row.label, entry.at),
        # Any other text in the marker's place is somebody's own, and may name a customer.
        *(row.payment_id, marker if stem_of(marker) else ""),
        *(row.money.minor, row.money.currency, row.other_scale_minor),
        *(row.may_be_converted, row.is_instalment, row.created_at),
        *(*_parts(row.settled), *_parts(row.fee), row.exchange_rate, row.payout),
    )


def _parts(money: Money | None) -> tuple[int | None, str]:
    return (None, "") if money is None else (money.minor, money.currency)
