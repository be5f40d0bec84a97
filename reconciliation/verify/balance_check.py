"""Promise 8. The sums are made again in SQL, apart from the code that wrote the balances."""

_DEBT = "coalesce(nullif(r.rest_of, ''), r.folded_reference)"
_MOVED = """CASE WHEN j.debit_ledger = '{0}' THEN j.amount_minor
    WHEN j.credit_ledger = '{0}' THEN -j.amount_minor ELSE 0 END"""

QUERIES = [
    f"""SELECT r.reference || ' has no balance' FROM refunds_refund r
    WHERE NOT EXISTS (SELECT FROM refunds_balance WHERE folded_reference = {_DEBT})""",
    """SELECT r.reference || ' is ' || r.state || ', which does not fit what it counts as owed'
    FROM refunds_refund r WHERE CASE
        WHEN r.state IN ('awaiting_approval', 'rejected') THEN r.is_owed
        WHEN r.state = 'cancelled' THEN r.is_owed AND r.approved_at IS NULL
        WHEN r.state = 'failed' THEN NOT r.is_owed AND NOT EXISTS (
            SELECT FROM refunds_auditentry WHERE subject = r.id::text
            AND (action = 'check_refused' OR after::jsonb ->> 'is_mistake' = 'true'))
        ELSE NOT r.is_owed END""",
    f"""WITH owed AS (
        SELECT folded_reference, currency, max(amount_minor) AS minor FROM refunds_refund
        WHERE is_owed AND rest_of = '' GROUP BY 1, 2
    ), paid AS (
        SELECT {_DEBT} AS folded_reference, r.currency, sum(pr.amount_minor) AS minor
        FROM refunds_providerrefund pr JOIN refunds_refund r ON r.id = pr.refund_id
        WHERE pr.status = 'succeeded' AND NOT pr.overruled AND pr.other_payment = ''
        AND pr.currency = r.currency AND (pr.amount_minor = r.amount_minor
            OR pr.is_accepted AND (r.provider_refund_id = pr.provider_id OR r.has_succeeded))
        GROUP BY 1, 2
    ), adjusted AS (
        SELECT {_DEBT} AS folded_reference, a.currency, sum((a.amount_minor - a.undone_minor)
            * CASE WHEN a.kind IN ('recovered', 'written_off') THEN 1 ELSE -1 END) AS minor
        FROM refunds_adjustment a JOIN refunds_refund r ON r.id = a.refund_id
        WHERE a.confirmed_by_id IS NOT NULL GROUP BY 1, 2
    )
    SELECT b.reference || ' has a balance that its refunds and adjustments do not add up to'
    FROM refunds_balance b LEFT JOIN owed USING (folded_reference, currency)
    LEFT JOIN paid USING (folded_reference, currency)
    LEFT JOIN adjusted USING (folded_reference, currency)
    WHERE (b.owed_minor, b.paid_minor) <> (coalesce(owed.minor, 0), coalesce(paid.minor, 0))
        OR b.outstanding_minor <> b.owed_minor - b.paid_minor + coalesce(adjusted.minor, 0)""",
    f"""WITH booked AS (
        SELECT {_DEBT} AS folded_reference, j.currency, -sum({_MOVED.format("payable")}) AS payable,
            sum({_MOVED.format("receivable")}) AS receivable
        FROM refunds_journalentry j JOIN refunds_refund r ON r.id = j.refund_id GROUP BY 1, 2
    )
    SELECT folded_reference || ' has a balance that the payable and receivable do not equal'
    FROM refunds_balance b FULL JOIN booked USING (folded_reference, currency)
    WHERE coalesce(b.account_id <> ALL(%(unbooked)s), true)
    AND (coalesce(payable, 0), coalesce(receivable, 0))
        <> (greatest(b.outstanding_minor, 0), greatest(-b.outstanding_minor, 0))""",
    f"""WITH tries AS (
        SELECT r.*, {_DEBT} AS debt FROM refunds_refund r
    ), covered AS (
        SELECT debt, sum(amount_minor) AS minor FROM tries
        WHERE state IN ('approved', 'sending', 'unknown', 'pending') GROUP BY 1
    ), shown AS (
        SELECT DISTINCT tries.debt FROM refunds_case c JOIN tries ON tries.id = c.refund_id
        WHERE c.closed_at IS NULL
        AND c.kind IN ('failed', 'late_failure', 'underpaid', 'overpaid', 'duplicate')
    )
    SELECT b.reference || ' is owed or overpaid, with no work scheduled and no open case'
    FROM refunds_balance b LEFT JOIN covered ON covered.debt = b.folded_reference
    LEFT JOIN shown ON shown.debt = b.folded_reference WHERE shown.debt IS NULL
    AND (b.outstanding_minor < 0 OR b.outstanding_minor > coalesce(covered.minor, 0))""",
    f"""SELECT r.reference || ' has an open case that shows another balance than its own'
    FROM refunds_case c JOIN refunds_refund r ON r.id = c.refund_id
    LEFT JOIN refunds_balance b ON b.folded_reference = {_DEBT} AND b.currency = c.currency
    WHERE c.closed_at IS NULL
    AND (c.debt, c.outstanding_minor) IS DISTINCT FROM ({_DEBT}, b.outstanding_minor)""",
]
