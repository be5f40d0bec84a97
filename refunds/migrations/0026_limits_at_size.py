import pgtrigger.compiler
import pgtrigger.migrations
from django.db import migrations, models
from django.db.models.functions import Cast, Lower

from refunds.domain.customers import describe, is_uncompared


def mark_uncompared(apps, schema_editor):
    refunds = apps.get_model("refunds", "Refund").objects
    read = refunds.filter(state="awaiting_approval").exclude(payment__read_at=None)
    payer = ("payment__customer_name", "payment__customer_email", "payment__customer")
    rows = read.values_list("pk", "customer", *payer)
    ids = [pk for pk, named, *shown in rows if is_uncompared(named, describe(*shown))]
    refunds.filter(pk__in=ids).update(is_uncompared=True)
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0025_payout_sums"),
    ]

    operations = [
        pgtrigger.migrations.RemoveTrigger(
            model_name="event",
            name="event_is_fixed",
        ),
        migrations.RemoveIndex(
            model_name="refund",
            name="refund_by_customer",
        ),
        migrations.AddField(
            model_name="event",
            name="transaction_id",
            field=models.BigIntegerField(
                db_default=Cast(
                    Cast(models.Func(function="pg_current_xact_id"), models.TextField()),
                    models.BigIntegerField(),
                )
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="is_uncompared",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["transaction_id"], name="event_by_transaction"),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                Lower("customer"),
                models.F("created_at"),
                condition=models.Q(("customer", ""), _negated=True),
                name="refund_by_customer",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="event_is_fixed",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."topic" IS DISTINCT FROM (NEW."topic") OR OLD."refund_id" IS DISTINCT FROM (NEW."refund_id") OR OLD."record_id" IS DISTINCT FROM (NEW."record_id") OR OLD."payment_id" IS DISTINCT FROM (NEW."payment_id") OR OLD."state" IS DISTINCT FROM (NEW."state") OR OLD."snapshot" IS DISTINCT FROM (NEW."snapshot") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at") OR OLD."transaction_id" IS DISTINCT FROM (NEW."transaction_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="b5951acc48faf7db966a8d54e389cb2809e82a35",
                    operation="UPDATE",
                    pgid="pgtrigger_event_is_fixed_73a93",
                    table="refunds_event",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.RunPython(mark_uncompared, migrations.RunPython.noop),
    ]
