"""Each line keeps what its file said. An older one gets what its row says now."""

from django.db import migrations, models

EPOCH = "1970-01-01T00:00Z"
FIELDS = {
    "amount_minor": models.BigIntegerField(default=0),
    "currency": models.CharField(max_length=3, default=""),
    "kind": models.TextField(default=""),
    "label": models.TextField(default=""),
    "happened_at": models.DateTimeField(default=EPOCH),
    "payment_reference": models.TextField(default=""),
    "marker": models.TextField(default=""),
    "other_scale_minor": models.BigIntegerField(null=True),
    "created_at": models.DateTimeField(null=True),
    "may_be_converted": models.BooleanField(db_default=False),
    "settled_minor": models.BigIntegerField(null=True),
    "settled_currency": models.TextField(db_default=""),
    "fee_minor": models.BigIntegerField(null=True),
    "fee_currency": models.TextField(db_default=""),
    "exchange_rate": models.DecimalField(decimal_places=20, max_digits=30, null=True),
    "payout": models.TextField(db_default=""),
}
FILL = f"""
UPDATE reconciliation_reportline SET {", ".join(f"{name} = r.{name}" for name in FIELDS)}
FROM reconciliation_reportrow r WHERE r.id = row_id"""


class Migration(migrations.Migration):
    dependencies = [("reconciliation", "0006_costs_and_fetches")]

    operations = [
        *(
            migrations.AddField("reportline", name, field, preserve_default=False)
            for name, field in FIELDS.items()
        ),
        migrations.RunSQL(FILL),
    ]
