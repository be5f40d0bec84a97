"""When a row `r` agrees with the provider refund `known`, so that it tells the desk nothing new.

It is SQL, so that such rows cost little. `{rows}` stands for a table with all rows of that refund.
"""

from collections.abc import Sequence
from typing import Any

from django.db import connection

from reconciliation.reports.formats import formats_of
from refunds.clients import capabilities_of
from refunds.models import Account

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
# A debit that follows a 'not_cleared' credit pays nobody again.
_TIMES_PAID = """(
    SELECT count(*) FILTER (WHERE kind = 'refund') - count(*) FILTER (WHERE kind = 'return')
        - least(count(*) FILTER (WHERE kind = 'not_cleared'), count(*) FILTER (
            WHERE kind = 'refund' AND EXISTS (
                SELECT FROM {rows} credit
                WHERE credit.provider_id = r.provider_id AND credit.account_id = r.account_id
                    AND credit.kind = 'not_cleared' AND credit.happened_at <= other.happened_at
            )
        ))
    FROM {rows} other
    WHERE other.provider_id = r.provider_id AND other.account_id = r.account_id
)"""

_IS_FIRST_DEBIT = """
r.kind = 'refund' AND r.happened_at <= known.created_at + %(booking_lag)s AND NOT EXISTS (
    SELECT FROM {rows} earlier
    WHERE earlier.provider_id = r.provider_id AND earlier.account_id = r.account_id
        AND earlier.kind = 'refund' AND earlier.happened_at < r.happened_at
)"""

# A failure that the provider can repair goes by dates, as in `domain.repairs`.
_IS_REPAIRABLE = "known.status = 'failed' AND known.provider_status = ANY(%(repairable)s::text[])"
_SETTLES_A_FAILURE = f"""
{_IS_REPAIRABLE} AND CASE
    WHEN {_IS_FIRST_DEBIT} THEN false
    WHEN r.kind IN ('refund', 'not_cleared') THEN r.happened_at > known.changed_at AND NOT EXISTS (
        SELECT FROM {{rows}} back
        WHERE back.provider_id = r.provider_id AND back.account_id = r.account_id
            AND back.kind = 'return' AND back.happened_at >= r.happened_at
    )
    ELSE r.kind = 'return' AND r.label <> ALL(%(repairable)s::text[])
END"""
_WAS_REPAIRED = "r.label = ANY(%(repairable)s::text[]) AND r.happened_at < known.last_success_at"

_HAS_THAT_STATUS = f"""
NOT ({_SETTLES_A_FAILURE}) AND CASE r.kind
    WHEN 'pending' THEN true
    WHEN 'refund' THEN CASE
        WHEN known.has_succeeded OR ({_IS_REPAIRABLE}) THEN {_TIMES_PAID} <= 1
        WHEN known.status = 'pending' THEN %(lists_pending)s
        ELSE {_TIMES_PAID} <= 0
    END
    WHEN 'return' THEN CASE
        WHEN known.status = 'succeeded' THEN {_TIMES_PAID} > 0 OR ({_WAS_REPAIRED})
        ELSE known.has_succeeded OR (known.status = 'failed' AND NOT EXISTS (
            SELECT FROM refunds_providerrefund twin
            WHERE twin.refund_id = known.refund_id AND twin.status = 'succeeded'
        ))
    END
    WHEN 'not_cleared' THEN known.has_succeeded
    WHEN 'failed' THEN known.status = 'failed'
    WHEN 'credit' THEN known.status = 'failed'
    ELSE false
END"""

_AGREES = f"""
(known.amount_minor, known.currency) = (r.amount_minor, r.currency)
    AND known.other_payment = '' AND NOT known.by_finding AND NOT known.overruled
    AND (r.marker = '' OR known.marker <> '')
    AND {_IS_ACCOUNTED_FOR} AND {_HAS_THAT_STATUS}"""

# Subqueries, where a join would let the planner read every provider refund for each page of rows.
_PROVIDER_REFUND = """
FROM refunds_providerrefund known
WHERE known.provider_id = r.provider_id AND known.account_id = r.account_id"""

# The id of the provider refund that agrees with `r`, if `r` is its only row and is not yet stored.
_ITSELF = "(SELECT r.provider_id, r.account_id, r.kind, r.happened_at)"
ONLY_ROW_MATCHES = f"SELECT known.id {_PROVIDER_REFUND} AND {_AGREES.format(rows=_ITSELF)}"

_MARK = f"""
UPDATE reconciliation_reportrow r SET outcome = 'matched', case_id = NULL,
    provider_refund_id = (SELECT known.id {_PROVIDER_REFUND}),
    kind = CASE r.kind WHEN 'credit' THEN 'return' ELSE r.kind END
WHERE r.id = ANY(%(ids)s::bigint[]) AND (
    SELECT {_AGREES.format(rows="reconciliation_reportrow")} {_PROVIDER_REFUND}
)
RETURNING r.id"""

_TAKE_OTHER_SCALE = f"""
UPDATE reconciliation_reportrow r SET amount_minor = other_scale_minor
WHERE r.id = ANY(%(ids)s::bigint[]) AND r.other_scale_minor IS NOT NULL
    AND r.other_scale_minor = coalesce(
        (SELECT known.amount_minor {_PROVIDER_REFUND}),
        (SELECT amount_minor FROM refunds_refund WHERE key = r.marker)
    )"""

# An amount that the provider has converted cannot be compared, so the row goes by its ids alone.
_TAKE_CUSTOMERS_AMOUNT = f"""
UPDATE reconciliation_reportrow stored SET amount_minor = theirs.amount_minor,
    currency = theirs.currency
FROM reconciliation_reportrow r, LATERAL (
    SELECT known.amount_minor, known.currency, 1 AS rank {_PROVIDER_REFUND}
    UNION ALL SELECT amount_minor, currency, 2 FROM refunds_refund WHERE key = r.marker
    ORDER BY rank LIMIT 1
) theirs
WHERE r.id = ANY(%(ids)s::bigint[]) AND r.may_be_converted AND r.currency <> theirs.currency
    AND stored.id = r.id"""


def parameters(account: Account) -> dict[str, Any]:
    format_ = formats_of(account.provider)[0]
    return {
        "lists_pending": format_.lists_pending,
        "booking_lag": format_.booking_lag,
        "repairable": list(capabilities_of(account.provider).repairable_failures),
    }


def mark_agreeing(ids: Sequence[int], account: Account) -> list[int]:
    """Mark as matched those of these rows that agree with the desk, and give the others."""
    if not ids:
        return []
    values = {"ids": list(ids), **parameters(account)}
    with connection.cursor() as cursor:
        cursor.execute(_TAKE_OTHER_SCALE, values)
        cursor.execute(_TAKE_CUSTOMERS_AMOUNT, values)
        cursor.execute(_MARK, values)
        matched = {pk for (pk,) in cursor.fetchall()}
    return [pk for pk in ids if pk not in matched]
