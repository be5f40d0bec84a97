from django.db import migrations, models

# Where a report set the status, all else that is known is what the refund's events showed before.
FILL = """
UPDATE refunds_providerrefund pr SET without_reports = coalesce((
    SELECT jsonb_build_object(
        'status', e.state, 'provider_status', '', 'failure', '',
        'has_succeeded', e.state = 'succeeded', 'failure_is_final', false, 'overruled', false,
        'by_finding', e.state = 'succeeded' AND EXISTS (SELECT FROM refunds_observation
            WHERE refund_id = pr.refund_id AND source = 'finding' AND outcome = 'found'),
        'marker', pr.marker, 'amount_minor', pr.amount_minor, 'currency', pr.currency,
        'other_payment', pr.other_payment)
    FROM refunds_event e
    WHERE e.refund_id = pr.refund_id AND e.state IN ('pending', 'succeeded')
        AND e.snapshot ->> 'provider_refund_id' = pr.provider_id
        AND e.created_at < (SELECT min(recorded_at) FROM refunds_observation
            WHERE refund_id = pr.refund_id AND source = 'report')
    ORDER BY e.id DESC LIMIT 1
), '{"status": ""}')
FROM refunds_observation o
WHERE o.id = pr.observation_id AND o.source = 'report' AND NOT pr.is_swept"""


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0018_helpdesk_fields"),
    ]

    operations = [
        migrations.AddField(
            model_name="providerrefund",
            name="without_reports",
            field=models.JSONField(db_default={}, default=dict),
        ),
        migrations.RunSQL(FILL),
    ]
