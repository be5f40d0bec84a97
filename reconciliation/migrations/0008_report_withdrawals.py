import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models

# Each takes its row's id, by which the closed months know what they have counted.
FIRST_MOVEMENTS = [
    """INSERT INTO reconciliation_reportmovement
        (id, account_id, provider_id, happened_at, currency, amount_minor)
    SELECT id, account_id, provider_id, happened_at, currency,
        amount_minor * CASE kind WHEN 'refund' THEN 1 ELSE -1 END
    FROM reconciliation_reportrow WHERE kind IN ('refund', 'return', 'not_cleared')""",
    """SELECT setval(pg_get_serial_sequence('reconciliation_reportmovement', 'id'), max(id))
    FROM reconciliation_reportrow""",
]


class Migration(migrations.Migration):
    dependencies = [
        ("reconciliation", "0007_report_lines"),
        ("refunds", "0015_balances_of_old_records"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ReportMovement",
            fields=[
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("provider_id", models.TextField()),
                ("happened_at", models.DateTimeField()),
            ],
        ),
        migrations.RemoveConstraint(
            model_name="report",
            name="report_state",
        ),
        migrations.RemoveConstraint(
            model_name="reportrow",
            name="report_row_outcome",
        ),
        migrations.AddField(
            model_name="report",
            name="withdrawal_reason",
            field=models.TextField(db_default="", default=""),
        ),
        migrations.AddField(
            model_name="report",
            name="withdrawn_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="report",
            name="withdrawn_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="reportline",
            name="repeats",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="reportline",
            index=models.Index(fields=["row"], name="report_line_by_row"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="reportline",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="a9833a89661aa0e0648bd5e6d0f12c2c47914087",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_03177",
                    table="reconciliation_reportline",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="reportrow",
            trigger=pgtrigger.compiler.Trigger(
                name="record_movements",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="\nINSERT INTO reconciliation_reportmovement\n    (account_id, provider_id, happened_at, currency, amount_minor)\nSELECT NEW.account_id, NEW.provider_id, happened_at, currency, sum(minor)\nFROM (VALUES\n    (OLD.kind, OLD.happened_at, OLD.currency, -OLD.amount_minor),\n    (NEW.kind, NEW.happened_at, NEW.currency, NEW.amount_minor)\n) AS sides (kind, happened_at, currency, amount),\n    LATERAL (SELECT amount * CASE kind WHEN 'refund' THEN 1 ELSE -1 END AS minor) signed\nWHERE kind IN ('refund', 'return', 'not_cleared')\nGROUP BY happened_at, currency HAVING sum(minor) <> 0;\nRETURN NULL;",
                    hash="2d63e93d259397478d5bc5792bddce90e66434a4",
                    operation='INSERT OR UPDATE OF "kind", "happened_at", "currency", "amount_minor"',
                    pgid="pgtrigger_record_movements_296b1",
                    table="reconciliation_reportrow",
                    when="AFTER",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        ["uploaded", "matching", "imported", "refused", "withdrawing", "withdrawn"],
                    )
                ),
                name="report_state",
            ),
        ),
        migrations.AddConstraint(
            model_name="reportrow",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("outcome__in", ["waiting", "matched", "unmatched", "withdrawn"])
                ),
                name="report_row_outcome",
            ),
        ),
        migrations.AddField(
            model_name="reportmovement",
            name="account",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.account",
            ),
        ),
        migrations.AddIndex(
            model_name="reportmovement",
            index=models.Index(fields=["happened_at"], name="report_movement_by_date"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="reportmovement",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="219fe2e07264f7b103ff3ef5ade0fe132c943a4f",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_3b9c9",
                    table="reconciliation_reportmovement",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.RunSQL(FIRST_MOVEMENTS),
    ]
