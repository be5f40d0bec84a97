from django.db import migrations, models

# 0.1.0 did not record who accepted a concern. Where several people approved or released, and it
# took more than one, nobody is credited: the refund is held until they accept it again.
CREDIT_ACCEPTANCES = """
    UPDATE refunds_refund refund
    SET accepted_by = (
        SELECT jsonb_object_agg(token, jsonb_build_array(deciders.last))
        FROM unnest(refund.accepted_concerns) token
    )
    FROM (
        SELECT refund_id, count(DISTINCT approver_id) AS people,
            (array_agg(approver_id::text ORDER BY created_at DESC))[1] AS last
        FROM refunds_approval WHERE approver_id IS NOT NULL AND decision <> 'rejected'
        GROUP BY refund_id
    ) deciders
    WHERE deciders.refund_id = refund.id AND refund.accepted_concerns <> '{}'
        AND (deciders.people = 1 OR refund.approvals_given <= 1)
"""
COPY_REJECTIONS = """
    UPDATE refunds_refund refund SET rejected_by = person.username, rejection_note = approval.note
    FROM refunds_approval approval JOIN refunds_user person ON person.id = approval.approver_id
    WHERE approval.refund_id = refund.id AND approval.decision = 'rejected'
"""
# The worker reads these again, so that their approvers are shown the refusal.
READ_AGAIN = """
    UPDATE refunds_refund SET next_action_at = created_at
    WHERE state = 'awaiting_approval' AND payment_id IN (
        SELECT payment_id FROM refunds_refund WHERE rejected_by <> ''
        UNION
        SELECT payment_id FROM refunds_case WHERE resolution IN ('paid_another_way', 'not_owed')
    )
"""


class Migration(migrations.Migration):
    dependencies = [("refunds", "0006_clock_steps")]

    operations = [
        migrations.AddField("refund", "accepted_by", models.JSONField(default=dict)),
        migrations.AddField("refund", "rejected_by", models.TextField(default="")),
        migrations.AddField("refund", "rejection_note", models.TextField(default="")),
        # No check may be left pending when the table is altered again.
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RunSQL([CREDIT_ACCEPTANCES, COPY_REJECTIONS, READ_AGAIN]),
        migrations.RemoveField("refund", "accepted_concerns"),
    ]
