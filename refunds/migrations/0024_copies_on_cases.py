from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0023_period_sums"),
    ]

    operations = [
        migrations.AddField(
            model_name="case",
            name="debt",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="case",
            name="is_live",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="case",
            name="outstanding_minor",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="case",
            name="own_risk_minor",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="case",
            name="recorded_step",
            field=models.TextField(db_default="", default=""),
        ),
        # The others get theirs from `services.opening`, when the desk next starts.
        migrations.RunSQL(
            "UPDATE refunds_case SET recorded_step = kind WHERE payment_id IS NULL; "
            "SET CONSTRAINTS ALL IMMEDIATE",
            migrations.RunSQL.noop,
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("closed_at", None)),
                fields=["recorded_step", "id"],
                name="open_case_by_step",
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(
                condition=models.Q(("closed_at", None), ("own_risk_minor", None)),
                fields=["id"],
                name="open_case_sharing_risk",
            ),
        ),
    ]
