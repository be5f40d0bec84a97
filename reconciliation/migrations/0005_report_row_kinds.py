"""Rows that release 0.1.0 could not interpret get the kinds that they are now read as."""

from django.db import migrations

NOT_CLEARED = """
UPDATE reconciliation_reportrow SET kind = 'not_cleared'
WHERE kind = 'credit' AND lower(label) = 'refundnotcleared'"""

DENIED = """
UPDATE reconciliation_reportrow SET kind = 'failed', identity = 'failed:' || provider_id
WHERE kind = 'unclear' AND lower(label) IN ('payment refund, denied', 'refund, denied')"""


class Migration(migrations.Migration):
    dependencies = [("reconciliation", "0004_report_row_settlement")]

    operations = [migrations.RunSQL([NOT_CLEARED, DENIED])]
