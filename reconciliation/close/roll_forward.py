"""What the desk's own events say of a month."""

from django.db import connection

from reconciliation.close.figures import Day, RollForward
from reconciliation.close.period import Period
from refunds import configuration
from refunds.domain.money import Money

# Every change of state of the refunds that can matter to the month, with the state before it.
STEPS = """
    steps AS (
        SELECT r.currency, r.amount_minor, e.state, e.created_at AS at,
            e.snapshot ->> 'provider_refund_id' AS provider_id,
            e.state IN ('sending', 'unknown', 'pending') AS is_unresolved,
            lag(e.state, 1, '') OVER history AS was,
            lag(e.state, 1, '') OVER history IN ('sending', 'unknown', 'pending') AS was_unresolved,
            lead(e.created_at, 1, 'infinity') OVER history AS until
        FROM refunds_refund r JOIN refunds_event e ON e.refund_id = r.id
        WHERE r.account_id = %(account)s AND r.id IN (
            SELECT refund_id FROM refunds_event WHERE created_at >= %(start)s
            UNION SELECT id FROM refunds_refund WHERE state IN ('sending', 'unknown', 'pending'))
        WINDOW history AS (PARTITION BY r.id ORDER BY e.id)
    ), moves AS (SELECT * FROM steps WHERE at >= %(start)s AND at < %(end)s)
"""
_ROLL_FORWARD = f"""
    WITH {STEPS}, parts AS (
        SELECT currency, amount_minor, 'opening' AS part FROM steps
            WHERE is_unresolved AND at < %(start)s AND until >= %(start)s
        UNION ALL SELECT currency, amount_minor, 'closing' FROM steps
            WHERE is_unresolved AND at < %(end)s AND until >= %(end)s
        UNION ALL SELECT currency, amount_minor, 'sent' FROM moves
            WHERE NOT was_unresolved AND (is_unresolved OR state = 'succeeded')
        UNION ALL SELECT currency, -amount_minor, 'sent' FROM moves
            WHERE was = 'sending' AND state = 'approved'
        UNION ALL SELECT currency, amount_minor, state FROM moves
            WHERE state = 'succeeded' OR (was_unresolved AND state = 'failed')
        UNION ALL SELECT currency, amount_minor, 'came_back' FROM moves WHERE was = 'succeeded'
    ) SELECT currency, part, sum(amount_minor) FROM parts GROUP BY 1, 2
"""
_DAYS = """
    SELECT (e.created_at AT TIME ZONE %(zone)s)::date, e.state, count(*)
    FROM refunds_event e JOIN refunds_refund r ON r.id = e.refund_id
    WHERE r.account_id = %(account)s AND e.created_at >= %(start)s AND e.created_at < %(end)s
    AND e.state IN ('succeeded', 'unknown', 'failed') GROUP BY 1, 2
"""


def roll_forward(account: str, month: Period) -> list[RollForward]:
    with connection.cursor() as cursor:
        cursor.execute(_ROLL_FORWARD, {"account": account, "start": month.start, "end": month.end})
        sums = {(currency, part): int(total) for currency, part, total in cursor.fetchall()}
    return [
        RollForward(
            **{part: Money(sums.get((code, part), 0), code) for part in RollForward.model_fields}
        )
        for code in sorted({currency for currency, _ in sums})
    ]


def outcomes_by_day(account: str, month: Period) -> list[Day]:
    days = {day: Day(day=day) for day in month.days}
    zone = configuration.current().time_zone
    with connection.cursor() as cursor:
        cursor.execute(
            _DAYS, {"account": account, "start": month.start, "end": month.end, "zone": zone}
        )
        for day, state, count in cursor.fetchall():
            setattr(days[day], state, count)
    return list(days.values())
