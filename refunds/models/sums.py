"""Sums of days and months, and the changes that outdate them. See `reconciliation.sums`."""

import pgtrigger
from django.db import models

from refunds.models.journal import JournalEntry
from refunds.models.refund import Refund


class PeriodSums(models.Model):
    """Of a day or a month. Any row can be deleted: the records are then added up again."""

    kind = models.TextField()
    first_day = models.DateField()
    last_day = models.DateField()
    time_zone = models.TextField()
    rows = models.JSONField()  # Each is a key's parts, then a count and minor units.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["kind", "first_day", "last_day"], name="summed_once")
        ]


class UnsummedChange(models.Model):
    """The stored sums of this day are out of date. Commits only add rows, so none waits here."""

    # To the quarter hour, which lies within one day in every time zone.
    requested_at = models.DateTimeField(null=True)
    reported_at = models.DateTimeField(null=True)
    posted_on = models.DateField(null=True)


def note_changes(column: str, time: str, *, counted: str, summed: str) -> list[pgtrigger.Trigger]:
    """Puts in `column` the `time` of each `counted` row that is new, or differs in `summed`."""
    fields, select = f"id, {time}, {summed}", f"SELECT DISTINCT {_quarter(time)}"
    changed = f"""{select}
        FROM (SELECT {fields} FROM old_rows UNION ALL SELECT {fields} FROM new_rows) sides
        WHERE {counted} GROUP BY {fields} HAVING count(*) = 1"""
    return [
        _note("note_new", pgtrigger.Insert, column, f"{select} FROM new_rows WHERE {counted}"),
        _note("note_changed", pgtrigger.Update, column, changed),
    ]


def _quarter(time: str) -> str:
    return f"date_bin('15 minutes', {time}, '2000-01-01Z')"


def _note(name: str, operation: pgtrigger.Operation, into: str, select: str) -> pgtrigger.Trigger:
    """Once for a statement. A trigger, so that no way of writing can leave the sums behind."""
    old = "old_rows" if operation is pgtrigger.Update else None
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=operation,
        referencing=pgtrigger.Referencing(old=old, new="new_rows"),  # type: ignore[no-untyped-call]
        func=f"INSERT INTO refunds_unsummedchange ({into}) {select}; RETURN NULL;",
    )


pgtrigger.register(
    *note_changes(
        "requested_at",
        "created_at",
        counted="state IN ('succeeded', 'failed')",
        summed="state, state_since, has_succeeded",  # Its other summed fields are fixed.
    )
)(Refund)
# A fee counts on the day that its refund was requested. An exchange entry can also change what
# the earlier entries of its provider refund count as.
pgtrigger.register(
    _note(
        "note_new",
        pgtrigger.Insert,
        "requested_at, posted_on",
        f"""SELECT NULL::timestamptz, posted_on FROM new_rows
        UNION SELECT {_quarter("created_at")}, NULL FROM refunds_refund WHERE id = ANY(ARRAY(
            SELECT refund_id FROM new_rows WHERE kind = 'fee'
            UNION ALL SELECT unnest(ARRAY(SELECT refund_id FROM refunds_journalentry
                WHERE provider_refund_id = new_rows.provider_refund_id))
            FROM new_rows WHERE kind = 'exchange'))""",
    )
)(JournalEntry)
