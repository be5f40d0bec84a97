from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("reconciliation", "0003_repairs_and_lag"),
    ]

    operations = [
        migrations.AddField(
            model_name="reportrow",
            name="created_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="exchange_rate",
            field=models.DecimalField(decimal_places=20, max_digits=30, null=True),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="fee_currency",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="fee_minor",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="may_be_converted",
            field=models.BooleanField(db_default=False),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="payout",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="settled_currency",
            field=models.TextField(db_default=""),
        ),
        migrations.AddField(
            model_name="reportrow",
            name="settled_minor",
            field=models.BigIntegerField(null=True),
        ),
    ]
