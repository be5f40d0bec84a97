"""Reads a whole file into a temporary table and checks it, before any of it is stored."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from django.db import connection, transaction
from django.db.models import Sum

from reconciliation.models.reports import Report
from reconciliation.reports import agreement
from reconciliation.reports.formats import entries, open_report
from refunds import clock, configuration
from refunds.clients import capabilities_of
from refunds.domain.identity import stem_of
from refunds.models import Account
from refunds.providers.reports import Entry, Movement
from refunds.spreadsheets.reading import TableError

BATCH_ROWS = 10_000
FEW_ROWS = 100
_ZONE_MARGIN = timedelta(days=1)  # The provider's days may be those of another time zone.

_COLUMNS = {
    **{"line": "integer", "provider_id": "text", "identity": "text", "kind": "text"},
    **{"label": "text", "happened_at": "timestamptz", "payment_reference": "text"},
    **{"marker": "text", "amount_minor": "bigint", "currency": "text"},
    **{"other_scale_minor": "bigint", "may_be_converted": "boolean", "is_instalment": "boolean"},
    **{"created_at": "timestamptz", "settled_minor": "bigint", "settled_currency": "text"},
    **{"fee_minor": "bigint", "fee_currency": "text", "exchange_rate": "numeric", "payout": "text"},
}
_CREATE = f"""
DROP TABLE IF EXISTS pg_temp.batch, pg_temp.staged, pg_temp.several;
CREATE TEMPORARY TABLE batch ({", ".join(map(" ".join, _COLUMNS.items()))});
CREATE TEMPORARY TABLE staged (LIKE batch, agrees_with uuid, new_row_id bigint)"""
_ANALYZE = """
ANALYZE staged (provider_id, payment_reference, is_instalment, created_at, agrees_with)"""
_ANALYZE_STORED = """
ANALYZE reconciliation_reportline (report_id, number, row_id, repeats), reconciliation_reportrow
    (id, account_id, provider_id, kind, marker, outcome, provider_refund_id, case_id)"""
_COPY = "COPY batch FROM STDIN (FORMAT binary)"

# Most lines are the only one of their refund, and agree with the desk. `storing` stores these as
# matched, which saves writing each twice. `_NOT_ALONE` takes back those that have company.
_STAGE_BATCH = f"""
INSERT INTO staged
SELECT *, CASE WHEN agrees_with IS NOT NULL THEN nextval('reconciliation_reportrow_id_seq') END
FROM (
    SELECT batch.*, CASE WHEN r.kind = 'refund' AND NOT EXISTS (
        SELECT FROM reconciliation_reportrow old
        WHERE (old.provider_id, old.account_id) = (r.provider_id, r.account_id)
    ) THEN ({agreement.ONLY_ROW_MATCHES}) END AS agrees_with
    FROM batch, LATERAL (SELECT batch.*, %(account)s::text AS account_id) r
    OFFSET 0  -- Or the subquery would run twice.
) judged"""
_NOT_ALONE = """
UPDATE staged SET agrees_with = NULL FROM several WHERE several.provider_id = staged.provider_id"""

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
        cursor.execute(_CREATE)
        _read(report, path, progress)
        with transaction.atomic():
            cursor.execute("SET LOCAL work_mem = '64MB'")
            cursor.execute(_ANALYZE)
            cursor.execute(_ADD_UP_INSTALMENTS)
            cursor.execute(_RECOGNISE, [report.account_id])
            cursor.execute(_FIND_SEVERAL)
            cursor.execute("ANALYZE several")
            cursor.execute(_NOT_ALONE)
            cursor.execute(_CONTRADICTION)
            if lines := cursor.fetchone():
                raise TableError(f"It repeats line {lines[0]} with another amount.", line=lines[1])
            _refuse_another_accounts(report.account)
        yield
        cursor.execute("DROP TABLE batch, staged, several")
        if _outdates_statistics(report):  # Matching is planned before autovacuum comes round.
            cursor.execute(_ANALYZE_STORED)


def _outdates_statistics(report: Report) -> bool:
    """For an account that it takes to have no rows, PostgreSQL compares every row with each."""
    if report.refund_rows <= FEW_ROWS:
        return False
    of_account = report.account.reports.aggregate(rows=Sum("new_rows"))["rows"] or 0
    return report.refund_rows >= BATCH_ROWS or report.new_rows * 10 >= of_account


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
        for times in _stage(entries(source), report):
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


def _stage(unread: Iterator[Entry], report: Report) -> Iterator[list[datetime]]:
    """Gives the times of each batch's rows. PostgreSQL judges one batch while the next is read."""
    values = {"account": report.account_id, **agreement.parameters(report.account)}
    times, rows = _next_batch(unread)
    while times:
        report.refund_rows += len(rows)
        yield times
        with connection.wrap_database_errors, connection.cursor() as cursor:
            with cursor.copy(_COPY) as copy:
                copy.set_types(list(_COLUMNS.values()))
                for row in rows:
                    copy.write_row(row)
            with connection.connection.pipeline():  # Only its end waits for the statements.
                cursor.execute(_STAGE_BATCH, values)
                cursor.execute("TRUNCATE batch")
                times, rows = _next_batch(unread)


def _next_batch(unread: Iterator[Entry]) -> tuple[list[datetime], list[tuple[Any, ...]]]:
    """The time of every row, and the columns of each refund row."""
    times, rows = [], []
    for entry in islice(unread, BATCH_ROWS):
        times.append(entry.at)
        if entry.movement:
            rows.append(_columns(entry, entry.movement))
    return times, rows


def _columns(entry: Entry, row: Movement) -> tuple[Any, ...]:
    marker, settled, fee = row.marker.lower(), row.settled, row.fee
    return (
        entry.line,
        row.refund_id,
        row.identity,
        str(row.kind),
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
