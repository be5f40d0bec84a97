"""Stores a file's new rows as one batch: all of them, or none."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from typing import IO

from django.db import connection, transaction

from refunds import clock
from refunds.domain.errors import DeskError
from refunds.domain.text import MAX_NAME_LENGTH
from refunds.models import Batch, User
from refunds.services.batches import rows
from refunds.services.batches.previewing import Preview, preview_file
from refunds.services.batches.progress import OnProgress, Progress
from refunds.services.batches.rows import HiddenRows, rows_meant
from refunds.services.requesting import add_intents
from refunds.spreadsheets.reading import open_table
from refunds.store.commit import commit

# Long imports take turns. Two with the same payments in another order would deadlock.
IMPORT_LOCK = 0x52_44_42_41_54_43_48
# A batch this large brings the statistics up to date, since its approval may outrun autovacuum.
ANALYZE_FROM_ROWS = 5000


@dataclass(frozen=True, slots=True)
class Imported:
    preview: Preview
    batch: Batch | None  # None where the file has a problem, or nothing new.


def import_file(
    *,
    file: IO[bytes],
    name: str,
    actor: User,
    hidden_rows: HiddenRows | None = None,
    shown_to_replace: Collection[str] | None = None,
    on_progress: OnProgress = lambda progress: None,
) -> Imported:
    """`shown_to_replace` is `to_replace` of an earlier preview, which the person has confirmed."""
    check = partial(
        preview_file, file=file, actor=actor, hidden_rows=hidden_rows, on_progress=on_progress
    )
    preview = check()
    if shown_to_replace is not None and set(preview.to_replace).difference(shown_to_replace):
        problem = "Since the preview, more of its refunds have failed or been stopped."
        preview.problems.append((None, problem))
    if preview.problems or not preview.new:
        return Imported(preview, None)
    batch = Batch(
        name=printable_name(name),
        requested_by=actor,
        created_at=clock.now(),
        least_approvals=preview.least_approvals,
    )
    try:
        _store(file, batch, preview, on_progress)
    except DeskError:
        preview = check()  # A reference was taken meanwhile: which?
        if not preview.problems:
            raise
        return Imported(preview, None)
    preview.new, preview.stored_before = batch.size, preview.row_count - batch.size
    preview.totals_minor = batch.totals_minor
    return Imported(preview, batch if batch.size else None)


def is_long(preview: Preview) -> bool:
    return preview.row_count > rows.ROWS_AT_ONCE


def printable_name(name: str) -> str:
    return "".join(filter(str.isprintable, name))[:MAX_NAME_LENGTH] or "Batch"


@transaction.atomic
def _store(file: IO[bytes], batch: Batch, preview: Preview, on_progress: OnProgress) -> None:
    """One transaction around many steps, so that memory holds one chunk at a time."""
    hidden_rows = preview.hidden_rows
    if is_long(preview):
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [IMPORT_LOCK])
            # While this is unset, pgtrigger catches an error for each row, and at each of those
            # PostgreSQL walks all the foreign key checks that wait for the commit.
            cursor.execute("SET LOCAL pgtrigger.ignore = '{}'")
            # No statistics cover these rows yet, so it would read them all again for each chunk.
            cursor.execute("SET LOCAL enable_seqscan = off")
    actor, totals, done = batch.requested_by, Counter[str](), 0
    add = partial(
        add_intents,
        actor=actor,
        batch_id=batch.pk,
        least_approvals=batch.least_approvals,
        to_replace=set(preview.to_replace),
    )
    with open_table(file, rows.LAYOUT, limits=rows.LIMITS) as table:
        for intents in rows.in_chunks(map(rows.intent_of, rows_meant(table, hidden_rows))):
            for requested in commit(partial(add, intents=intents)):
                if requested.is_new:
                    batch.size += 1
                    totals[requested.refund.currency] += requested.refund.amount_minor
            done += len(intents)
            on_progress(Progress("Storing", done, 100 * done // preview.row_count))
    batch.totals_minor = dict(totals)
    if batch.size:
        batch.save(force_insert=True)  # Foreign keys are checked at the commit.
        after = {
            "size": batch.size,
            **({"hidden_rows": str(hidden_rows)} if hidden_rows else {}),
            "totals": {total.currency: total.decimal for total in batch.totals},
            "least_approvals": batch.least_approvals,
        }
        commit(lambda unit: unit.audit(f"batch:{batch.pk}", "imported", actor=actor, after=after))
    if batch.size >= ANALYZE_FROM_ROWS:
        with connection.cursor() as cursor:
            cursor.execute("ANALYZE (SKIP_LOCKED) refunds_refund, refunds_payment")
