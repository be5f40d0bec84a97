"""Last month's refunds on one account, with a settlement report that has been imported.

They are in three currencies, for 25 requesters and 6 reasons. One in fifty has failed, one in ten
has a fee, seven in ten were approved automatically, and the report dates one in 200 in the next
month. The copies have no audit entries or search entries, which only the evidence pack would read.
"""

from datetime import timedelta

from django.db import connection

from tests.benchmarks.copies import TABLES, Copies, insert

COPIED = tuple(name for name in TABLES if name not in ("auditentry", "refundsearchentry"))
FAILS = "n % 50 = 0"
REASONS = "ARRAY['', 'return', 'damaged', 'fraud', 'duplicate', 'goodwill']"
EVERYWHERE = {
    "amount_minor": "100 + n * 7919 % 20000",
    "currency": "CASE WHEN n % 11 = 0 THEN 'GBP' WHEN n % 11 < 4 THEN 'EUR' ELSE 'USD' END",
}
PROVIDER_ID = "'re_' || n || '_1'"
CHANGES = {
    "refund": {
        "provider_refund_id": f"CASE WHEN {FAILS} THEN '' ELSE {PROVIDER_ID} END",
        "on_behalf_of_email": "'agent' || abs(hashint8(n)) % 25 || '@shop.example'",
        "reason_code": f"({REASONS})[1 + abs(hashint8(-n)) % 6]",
        "state_since": "requested + interval '1 second' * power(7, n % 7)",
    },
    "event": {
        "snapshot": "original.snapshot || jsonb_build_object('provider_refund_id', CASE"
        f" original.snapshot ->> 'provider_refund_id' WHEN '' THEN '' ELSE {PROVIDER_ID} END)"
    },
    "approval": {"approver_id": "CASE WHEN n % 10 < 3 THEN original.approver_id END"},
}
# The row's own trigger writes its movement.
REPORT_ROWS = """
INSERT INTO reconciliation_reportrow (account_id, provider_id, identity, outcome, kind, label,
    provider_refund_id, amount_minor, currency, happened_at, payment_reference, marker,
    settled_minor, settled_currency, fee_minor, fee_currency, payout)
SELECT account_id, provider_id, 'txn_' || n, 'matched', 'refund', 'refund', id, amount_minor,
    currency, at, 'pi_' || n, '',
    amount_minor + fee, currency, fee, currency, 'po_' || at::date || currency
FROM refunds_providerrefund,
    LATERAL (SELECT nullif(split_part(provider_id, '_', 2), '')::bigint AS n) numbered,
    LATERAL (SELECT 25 * (n %% 10 = 3)::int AS fee) charged,
    LATERAL (SELECT CASE WHEN n %% 200 = 1 THEN %(end)s ELSE created_at END AS at) dated
WHERE id BETWEEN %(first)s AND %(last)s ORDER BY created_at"""
FEES = """
INSERT INTO refunds_journalentry (id, kind, account_id, refund_id, provider_refund_id,
    debit_account, credit_account, debit_ledger, credit_ledger, amount_minor, currency,
    happened_on, posted_on, created_at)
SELECT gen_random_uuid(), 'fee', pr.account_id, pr.refund_id, pr.id, 'Payment fees',
    'stripe clearing', 'fees', 'clearing', fee_minor, fee_currency, happened_at, happened_at, now()
FROM reconciliation_reportrow r JOIN refunds_providerrefund pr ON pr.id = r.provider_refund_id
WHERE fee_minor > 0 AND pr.id BETWEEN %(first)s AND %(last)s"""


def last_month():
    from reconciliation.close.period import Period
    from refunds import clock

    return Period.month_of(clock.local_date(clock.now())).month_before


def fill(succeeded, failed, numbers):
    """Spreads these copies evenly over the month."""
    from reconciliation.models import Report
    from reconciliation.sums import stored
    from refunds import clock

    month = last_month()
    step = (month.end - month.start - timedelta(minutes=10)) / len(numbers)
    when = f"'{month.start}'::timestamptz + (n - {numbers[0]}) * interval '{step}'"
    alike = {"when": when, "everywhere": EVERYWHERE, "changes": CHANGES, "tables": COPIED}
    insert(
        Copies(succeeded, numbers, where=f"NOT {FAILS}", **alike),
        Copies(failed, numbers, where=FAILS, **alike),
    )
    Report.objects.create(
        account_id="stripe",
        file_name=f"from-{numbers[0]}.csv",
        state="imported",
        starts_at=month.start,
        ends_at=month.end,
        created_at=clock.now(),
        finished_at=clock.now(),
    )
    ids = {"first": f"{numbers[0] * 32:032x}", "last": f"{numbers[-1] * 32 + 31:032x}"}
    with connection.cursor() as cursor:
        cursor.execute(REPORT_ROWS, ids | {"end": month.end})
        cursor.execute(FEES, ids)
        cursor.execute("DELETE FROM refunds_periodsums")  # The copies were made with triggers off.
        cursor.execute("VACUUM ANALYZE reconciliation_reportrow, reconciliation_reportmovement")
        cursor.execute("VACUUM ANALYZE refunds_journalentry")
    stored.refresh(time_box=timedelta(hours=1))
