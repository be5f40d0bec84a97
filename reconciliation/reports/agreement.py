"""When a row and the desk agree. It is SQL, so that rows which tell nothing new cost little."""

from collections.abc import Sequence
from typing import Any

from django.db import connection

from refunds.providers.reports import Format

# The desk knows this refund from somewhere other than a report, or it is one of the desk's own.
_IS_ACCOUNTED_FOR = """
CASE WHEN known.refund_id IS NULL THEN known.is_swept OR NOT EXISTS (
    SELECT FROM refunds_case c
    WHERE c.provider_refund_id = known.id AND c.kind = 'unmatched_report_row'
        AND (c.closed_at IS NULL OR c.closed_by_id IS NOT NULL)
) ELSE (
    SELECT (ours.amount_minor, ours.currency) = (known.amount_minor, known.currency)
    FROM refunds_refund ours WHERE ours.id = known.refund_id
) END"""

# How often the reports show this refund's money going out, less how often they show it back.
_TIMES_PAID = """(
    SELECT count(*) FILTER (WHERE kind = 'refund') - count(*) FILTER (WHERE kind = 'return')
    FROM reconciliation_reportrow other
    WHERE other.provider_id = r.provider_id AND other.account_id = r.account_id
)"""

_HAS_THAT_STATUS = f"""
CASE r.kind
    WHEN 'pending' THEN true
    WHEN 'refund' THEN CASE
        WHEN known.has_succeeded THEN {_TIMES_PAID} <= 1
        WHEN known.status = 'pending' THEN %(lists_pending)s
        ELSE {_TIMES_PAID} <= 0
    END
    WHEN 'return' THEN CASE
        WHEN known.status = 'succeeded' THEN {_TIMES_PAID} > 0
        ELSE known.has_succeeded OR (known.status = 'failed' AND NOT EXISTS (
            SELECT FROM refunds_providerrefund twin
            WHERE twin.refund_id = known.refund_id AND twin.status = 'succeeded'
        ))
    END
    WHEN 'credit' THEN known.status = 'failed'
    ELSE false
END"""

# Subqueries, where a join would let the planner read every provider refund for each page of rows.
_PROVIDER_REFUND = """
FROM refunds_providerrefund known
WHERE known.provider_id = r.provider_id AND known.account_id = r.account_id"""

_MARK = f"""
UPDATE reconciliation_reportrow r SET outcome = 'matched', case_id = NULL,
    provider_refund_id = (SELECT known.id {_PROVIDER_REFUND}),
    kind = CASE r.kind WHEN 'credit' THEN 'return' ELSE r.kind END
WHERE r.id = ANY(%(ids)s::bigint[]) AND (
    SELECT (known.amount_minor, known.currency) = (r.amount_minor, r.currency)
        AND known.other_payment = '' AND NOT known.by_finding AND NOT known.overruled
        AND (r.marker = '' OR known.marker <> '')
        AND {_IS_ACCOUNTED_FOR} AND {_HAS_THAT_STATUS}
    {_PROVIDER_REFUND}
)
RETURNING r.id"""

_TAKE_OTHER_SCALE = f"""
UPDATE reconciliation_reportrow r SET amount_minor = other_scale_minor
WHERE r.id = ANY(%(ids)s::bigint[]) AND r.other_scale_minor IS NOT NULL
    AND r.other_scale_minor = coalesce(
        (SELECT known.amount_minor {_PROVIDER_REFUND}),
        (SELECT amount_minor FROM refunds_refund WHERE key = r.marker)
    )"""


def mark_agreeing(ids: Sequence[int], format_: type[Format]) -> list[int]:
    """Mark as matched those of these rows that agree with the desk, and give the others."""
    if not ids:
        return []
    values: dict[str, Any] = {"ids": list(ids), "lists_pending": format_.lists_pending}
    with connection.cursor() as cursor:
        cursor.execute(_TAKE_OTHER_SCALE, values)
        cursor.execute(_MARK, values)
        matched = {pk for (pk,) in cursor.fetchall()}
    return [pk for pk in ids if pk not in matched]
