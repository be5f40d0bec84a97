"""The journal's fees, exchange and uncleared credits are what the provider's rows give.

The sums are worked out apart from `domain.costs`, which books them, so that a fault there shows.
"""

from django.db import connection

from reconciliation.reports.costs import COUNTED, IN_ORDER
from reconciliation.reports.importing import IMPORT_LOCK

# What is still not cleared: the credits that no later debit has taken back.
_UNCLEARED = f"""
SELECT account_id, provider_id, currency, least(min(since), 0) AS minor FROM (
    SELECT r.account_id, r.provider_id, r.currency,
        sum(r.amount_minor * CASE r.kind WHEN 'refund' THEN 1 ELSE -1 END) OVER (
            PARTITION BY r.account_id, r.provider_id ORDER BY {IN_ORDER}
            ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS since
    FROM ({COUNTED}) r WHERE r.kind <> 'return' AND r.provider_id IN (
        SELECT provider_id FROM reconciliation_reportrow WHERE kind = 'not_cleared')
) sums GROUP BY account_id, provider_id, currency"""

# What the rows call for, less what is booked. It adds up to nothing where the books are right.
_UNBOOKED = f"""
SELECT r.account_id, r.provider_id, part.*
FROM ({COUNTED}) r,
LATERAL (SELECT r.amount_minor * CASE r.kind WHEN 'refund' THEN 1 ELSE -1 END AS paid) p,
LATERAL (SELECT coalesce(nullif(r.fee_currency, ''), r.settled_currency) AS currency, coalesce(
    r.fee_minor, (r.settled_currency = r.currency)::int * (r.settled_minor - paid)) AS minor) fee,
LATERAL (VALUES
    ('fee', fee.currency, fee.minor), ('exchange', fee.currency, -fee.minor),
    ('exchange', r.settled_currency, r.settled_minor), ('exchange', r.currency, -paid)
) part (kind, currency, minor)
WHERE (r.settled_minor, r.settled_currency, fee.minor) <> (paid, r.currency, 0)
    AND r.settled_minor IS NOT NULL
UNION ALL SELECT j.account_id, pr.provider_id, j.kind, j.currency,
    j.amount_minor * CASE j.credit_ledger WHEN 'clearing' THEN -1 ELSE 1 END
FROM refunds_journalentry j JOIN refunds_providerrefund pr ON pr.id = j.provider_refund_id
WHERE j.kind IN ('fee', 'exchange', 'not_cleared')"""

_GAPS = f"""
SELECT account_id, provider_id, kind FROM (
    SELECT * FROM ({_UNBOOKED}) unbooked
    UNION ALL SELECT account_id, provider_id, 'not_cleared', currency, minor FROM ({_UNCLEARED}) due
) parts
GROUP BY account_id, provider_id, kind, currency HAVING sum(minor) <> 0"""

# An account whose reports are being worked on is left out, since its entries follow its rows.
QUERY = f"""
SELECT DISTINCT provider_id || ' has '
    || CASE kind WHEN 'not_cleared' THEN 'an uncleared credit' ELSE 'fees or exchange' END
    || ' booked otherwise than its report rows give'
FROM ({_GAPS}) gaps
WHERE account_id NOT IN (SELECT account_id FROM reconciliation_report WHERE finished_at IS NULL)
    AND hashtext(account_id)::oid NOT IN (
        SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = {IMPORT_LOCK}
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""


def refunds_with_gaps(account: str) -> set[str]:
    """By the provider's id."""
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT provider_id FROM ({_GAPS}) gaps WHERE account_id = %s", [account])
        return {provider_id for (provider_id,) in cursor}
