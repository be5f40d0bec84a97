from django.db import migrations, models

# As `domain.refusals.cancelling_is_a_no` decides it, by the roles that people have now.
COPY_CANCELLATIONS = """
    UPDATE refunds_refund refund
    SET rejected_by = entry.actor, rejection_note = coalesce(entry.after->>'note', '')
    FROM refunds_auditentry entry LEFT JOIN refunds_user person ON person.username = entry.actor
    WHERE refund.state = 'cancelled'
        AND entry.subject = refund.id::text COLLATE "C" AND entry.action = 'cancelled'
        AND (
            person.id IS DISTINCT FROM refund.requested_by_id
            OR person.roles::text[] && ARRAY['operator', 'approver']
            OR refund.approvals_given > 0 OR refund.batch_id IS NOT NULL
            OR EXISTS (
                SELECT FROM refunds_auditentry held
                WHERE held.subject = entry.subject AND held.action = 'held'
            )
        )
"""


class Migration(migrations.Migration):
    dependencies = [("refunds", "0012_linked_payments")]

    operations = [
        migrations.AddField(
            "refund", "proposed_retraction", models.TextField(default="", db_default="")
        ),
        migrations.AddField(
            "refund", "void_approvals", models.IntegerField(default=0, db_default=0)
        ),
        migrations.AddField(
            "payment", "lost_refusals", models.JSONField(default=dict, db_default={})
        ),
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RunSQL(COPY_CANCELLATIONS),
    ]
