from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0004_restore_holds"),
    ]

    operations = [
        migrations.AddField(
            model_name="account",
            name="is_merchant_confirmed",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="account",
            name="merchant",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="account",
            name="merchant_problem",
            field=models.TextField(default=""),
        ),
        migrations.AddField(
            model_name="account",
            name="merchant_since",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="account",
            name="missing_payments",
            field=models.IntegerField(default=0),
        ),
    ]
