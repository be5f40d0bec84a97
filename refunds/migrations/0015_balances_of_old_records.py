"""Gives the records of release 0.1.0 their balances. `services.opening` then books them."""

from django.db import migrations

OWED = """
    UPDATE refunds_refund r SET is_owed = true
    WHERE state NOT IN ('awaiting_approval', 'rejected', 'cancelled') AND (
        state <> 'failed' OR provider_refund_id <> '' OR NOT EXISTS (
            SELECT FROM refunds_auditentry WHERE subject = r.id::text AND action = 'check_refused')
        OR EXISTS (
            SELECT FROM refunds_case c JOIN refunds_refund newest ON newest.id = c.refund_id
            WHERE c.subject = r.id::text AND c.resolution = 'paid_another_way'
            AND c.closed_at IS NOT NULL AND NOT EXISTS (
                SELECT FROM refunds_refund other
                WHERE other.folded_reference = r.folded_reference AND other.state = 'failed'
                AND other.attempts_made > 0)))
"""
# They post nothing: the money moved, or did not, before the books showed any debt.
ADJUSTMENTS = """
    INSERT INTO refunds_adjustment (
        id, refund_id, case_id, kind, method, external_reference, amount_minor, currency, date,
        note, recorded_by_id, recorded_at, confirmed_by_id, confirmed_at, undone_minor)
    SELECT DISTINCT ON (r.folded_reference) c.id, r.id, c.id,
        CASE c.resolution WHEN 'not_owed' THEN 'waived' ELSE 'paid_another_way' END,
        CASE c.resolution WHEN 'not_owed' THEN '' ELSE 'other' END, '',
        owed.amount_minor, owed.currency, c.closed_at::date,
        c.closing_note, c.closed_by_id, c.closed_at, c.seconded_by_id, c.closed_at, 0
    FROM refunds_case c JOIN refunds_refund r ON r.id = c.refund_id
    JOIN refunds_refund owed ON owed.folded_reference = r.folded_reference AND owed.is_owed
    WHERE c.resolution IN ('paid_another_way', 'not_owed') AND c.closed_at IS NOT NULL
    ORDER BY r.folded_reference, owed.currency = c.currency DESC, owed.amount_minor DESC, c.id
"""
ADJUSTED = """
    UPDATE refunds_refund SET has_adjustments = true
    WHERE id IN (SELECT refund_id FROM refunds_adjustment)
"""
# Nearly every reference has one try that was paid or made no debt, and needs no opening entry.
BALANCES = """
    INSERT INTO refunds_balance (
        id, reference, folded_reference, account_id, payment_id, refund_id, currency, owed_minor,
        paid_minor, again_minor, paid_another_way_minor, waived_minor, recovered_minor,
        written_off_minor, outstanding_minor, needs_opening)
    SELECT DISTINCT ON (r.folded_reference) first.id, first.reference, r.folded_reference,
        r.account_id, r.payment_id, r.id, r.currency, r.is_owed::int * r.amount_minor,
        r.is_owed::int * r.amount_minor, 0, 0, 0, 0, 0, 0,
        r.generation > 1 OR (r.is_owed AND r.state <> 'succeeded')
            OR EXISTS (SELECT FROM refunds_case WHERE refund_id = r.id)
    FROM refunds_refund r JOIN refunds_refund first
        ON first.folded_reference = r.folded_reference AND first.generation = 1
    ORDER BY r.folded_reference, r.generation DESC
"""


class Migration(migrations.Migration):
    dependencies = [("refunds", "0014_balances")]

    operations = [
        migrations.RunSQL([OWED, ADJUSTMENTS, ADJUSTED, BALANCES], migrations.RunSQL.noop)
    ]
