"""The journal's fees, exchange and uncleared credits are what the provider's rows give."""

from reconciliation.reports.costs import UNBOOKED, UNCLEARED
from reconciliation.reports.importing import IMPORT_LOCK

# An account whose reports are being worked on is left out, since its entries follow its rows.
QUERY = f"""
SELECT DISTINCT provider_id || ' has '
    || CASE kind WHEN 'not_cleared' THEN 'an uncleared credit' ELSE 'fees or exchange' END
    || ' booked otherwise than its report rows give'
FROM (
    SELECT account_id, provider_id, kind, currency, minor FROM ({UNBOOKED}) unbooked
    UNION ALL SELECT account_id, provider_id, 'not_cleared', currency, minor FROM ({UNCLEARED}) due
) parts
WHERE account_id NOT IN (SELECT account_id FROM reconciliation_report WHERE finished_at IS NULL)
    AND hashtext(account_id)::oid NOT IN (
        SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = {IMPORT_LOCK}
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
GROUP BY account_id, provider_id, kind, currency HAVING sum(minor) <> 0"""
