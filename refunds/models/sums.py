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
    posted_on = models.DateField(null=True)


_QUARTER = "date_bin('15 minutes', created_at, '2000-01-01Z')"
_ENDED = "state IN ('succeeded', 'failed')"
_SUMMED = "id, created_at, state, state_since, has_succeeded"  # Its other summed fields are fixed.


def _note_changes(name: str, operation: pgtrigger.Operation, select: str) -> pgtrigger.Trigger:
    """Once for a statement. A trigger, so that no way of writing can leave the sums behind."""
    old = "old_rows" if operation is pgtrigger.Update else None
    return pgtrigger.Trigger(
        name=name,
        level=pgtrigger.Statement,
        when=pgtrigger.After,
        operation=operation,
        referencing=pgtrigger.Referencing(old=old, new="new_rows"),  # type: ignore[no-untyped-call]
        func=f"INSERT INTO refunds_unsummedchange (requested_at, posted_on) {select}; RETURN NULL;",
    )


pgtrigger.register(
    _note_changes(
        "note_new",
        pgtrigger.Insert,
        f"SELECT DISTINCT {_QUARTER}, NULL::date FROM new_rows WHERE {_ENDED}",
    ),
    _note_changes(
        "note_changed",
        pgtrigger.Update,
        f"""SELECT DISTINCT {_QUARTER}, NULL::date
        FROM (SELECT {_SUMMED} FROM old_rows UNION ALL SELECT {_SUMMED} FROM new_rows) sides
        WHERE {_ENDED} GROUP BY {_SUMMED} HAVING count(*) = 1""",
    ),
)(Refund)
# A fee counts on the day that its refund was requested. An exchange entry can also change what
# the earlier entries of its provider refund count as.
pgtrigger.register(
    _note_changes(
        "note_new",
        pgtrigger.Insert,
        f"""SELECT NULL::timestamptz, posted_on FROM new_rows
        UNION SELECT {_QUARTER}, NULL FROM refunds_refund WHERE id = ANY(ARRAY(
            SELECT refund_id FROM new_rows WHERE kind = 'fee'
            UNION ALL SELECT unnest(ARRAY(SELECT refund_id FROM refunds_journalentry
                WHERE provider_refund_id = new_rows.provider_refund_id))
            FROM new_rows WHERE kind = 'exchange'))""",
    )
)(JournalEntry)
