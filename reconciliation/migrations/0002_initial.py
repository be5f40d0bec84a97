import django.db.models.deletion
import pgtrigger.compiler
import pgtrigger.migrations
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("reconciliation", "0001_initial"),
        ("refunds", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="monthclose",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="closes",
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="monthclose",
            name="closed_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="report",
            name="account",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="reports",
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="report",
            name="uploaded_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="reportline",
            name="report",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="lines",
                to="reconciliation.report",
            ),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="account",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="case",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="report_rows",
                to="refunds.case",
            ),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="provider_refund",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.providerrefund",
            ),
        ),
        migrations.AddField(
            model_name="reportline",
            name="row",
            field=models.ForeignKey(
                db_constraint=False,
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="reconciliation.reportrow",
            ),
        ),
        migrations.AddField(
            model_name="storednotice",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="sweep",
            name="account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="uploadchunk",
            name="report",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="chunks",
                to="reconciliation.report",
            ),
        ),
        migrations.AddConstraint(
            model_name="monthclose",
            constraint=models.UniqueConstraint(fields=("account", "first_day"), name="closed_once"),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="monthclose",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="a34227f94b1e892ffa4c7c811e48e936ebff18d0",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_b6924",
                    table="reconciliation_monthclose",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="report",
            constraint=models.CheckConstraint(
                condition=models.Q(("state__in", ["uploaded", "matching", "imported", "refused"])),
                name="report_state",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="report",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="9f43b859d679c2f2b551957e4524a4878ea025c2",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_6b9a9",
                    table="reconciliation_report",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="reportrow",
            index=models.Index(fields=["happened_at"], name="report_row_by_date"),
        ),
        migrations.AddIndex(
            model_name="reportrow",
            index=models.Index(
                condition=models.Q(("outcome", "waiting")),
                fields=["account", "id"],
                name="report_row_waiting",
            ),
        ),
        migrations.AddIndex(
            model_name="reportrow",
            index=models.Index(
                condition=models.Q(("case__isnull", False)),
                fields=["case"],
                name="report_row_by_case",
            ),
        ),
        migrations.AddConstraint(
            model_name="reportrow",
            constraint=models.UniqueConstraint(
                fields=("provider_id", "account", "identity"), name="report_row_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="reportrow",
            constraint=models.CheckConstraint(
                condition=models.Q(("outcome__in", ["waiting", "matched", "unmatched"])),
                name="report_row_outcome",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="reportrow",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="a5492be5a13d6c37da35d5764d932d70e4a1c933",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_1d5b6",
                    table="reconciliation_reportrow",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="reportline",
            constraint=models.UniqueConstraint(
                fields=("report", "number"), name="report_line_once"
            ),
        ),
        migrations.AddIndex(
            model_name="storednotice",
            index=models.Index(
                condition=models.Q(("due_at__isnull", False)),
                fields=["account", "source", "due_at"],
                name="notice_due",
            ),
        ),
        migrations.AddConstraint(
            model_name="storednotice",
            constraint=models.UniqueConstraint(fields=("account", "key"), name="notice_once"),
        ),
        migrations.AddConstraint(
            model_name="sweep",
            constraint=models.UniqueConstraint(
                fields=("account", "sub_account"), name="one_sweep_an_account"
            ),
        ),
    ]
