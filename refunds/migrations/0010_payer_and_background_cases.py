from django.db import migrations, models


def rekind_open_cases(apps, schema_editor):
    cases = apps.get_model("refunds", "Case").objects.filter(kind="account", closed_at=None)
    cases.filter(subject__startswith="ledger:").update(kind="posting")
    cases.filter(subject__startswith="sweep:").update(kind="sweep")


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0009_repairs_and_lag"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="case",
            name="case_kind",
        ),
        migrations.AddField(
            model_name="payment",
            name="customer_email",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="payment",
            name="customer_name",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "kind__in",
                        [
                            "unknown",
                            "overdue",
                            "failed",
                            "late_failure",
                            "held",
                            "duplicate",
                            "mismatch",
                            "outside_refund",
                            "dispute",
                            "unmatched_report_row",
                            "missing_from_report",
                            "account",
                            "posting",
                            "sweep",
                        ],
                    )
                ),
                name="case_kind",
            ),
        ),
        migrations.RunPython(rekind_open_cases, migrations.RunPython.noop),
    ]
