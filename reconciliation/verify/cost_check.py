"""The journal's fees and exchange are what the provider's rows give, in each currency."""

from reconciliation.reports.costs import UNBOOKED
from reconciliation.reports.importing import IMPORT_LOCK

# An account whose reports are being worked on is left out, since its entries follow its rows.
QUERY = f"""
SELECT DISTINCT provider_id || ' has fees or exchange booked that its report rows do not give'
FROM ({UNBOOKED}) parts
WHERE kind <> 'not_cleared'
    AND account_id NOT IN (SELECT account_id FROM reconciliation_report WHERE finished_at IS NULL)
    AND hashtext(account_id)::oid NOT IN (
        SELECT objid FROM pg_locks WHERE locktype = 'advisory' AND classid = {IMPORT_LOCK}
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
GROUP BY account_id, provider_id, kind, currency HAVING sum(minor) <> 0"""
