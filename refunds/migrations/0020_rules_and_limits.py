import django.db.models.functions.text
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0019_report_withdrawals"),
    ]

    operations = [
        migrations.AddField(
            model_name="refund",
            name="approval_rules",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="refund",
            name="approved_by",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="refund",
            name="past_limits",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                django.db.models.functions.text.Lower("customer"),
                condition=models.Q(("customer", ""), _negated=True),
                name="payment_by_customer",
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                django.db.models.functions.text.Lower("customer_email"),
                condition=models.Q(("customer_email", ""), _negated=True),
                name="payment_by_customer_email",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                fields=["requested_by", "created_at"], name="refund_by_requester_date"
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("on_behalf_of__isnull", False)),
                fields=["on_behalf_of", "created_at"],
                name="refund_for_user",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("on_behalf_of_email", ""), _negated=True),
                fields=["on_behalf_of_email", "created_at"],
                name="refund_for_address",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(
                    ("generation__gt", 1), models.Q(("rest_of", ""), _negated=True), _connector="OR"
                ),
                fields=["created_at"],
                name="refund_later_try",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(
                    ("state", "failed"),
                    models.Q(("rejected_by", ""), _negated=True),
                    _connector="OR",
                ),
                fields=["state_since"],
                name="refund_stopped",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                django.db.models.functions.text.Lower("customer"),
                condition=models.Q(("customer", ""), _negated=True),
                name="refund_by_customer",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("customer_email", ""), _negated=True),
                fields=["customer_email"],
                name="refund_by_customer_email",
            ),
        ),
        migrations.RunSQL(
            """UPDATE refunds_refund r SET approved_by = (
                SELECT coalesce(jsonb_agg(lower(u.username)), '[]')
                FROM refunds_approval a JOIN refunds_user u ON u.id = a.approver_id
                WHERE a.refund_id = r.id AND a.decision = 'approved'
            ) WHERE state IN ('awaiting_approval', 'approved', 'sending') AND approvals_given > 0;
            SET CONSTRAINTS ALL IMMEDIATE""",
            migrations.RunSQL.noop,
        ),
    ]
