from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0021_trigram_search"),
    ]

    operations = [
        migrations.AddField(
            model_name="refund",
            name="claimed_by",
            field=models.IntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("claimed_by__isnull", False)),
                fields=["claimed_by"],
                name="refund_claimed",
            ),
        ),
    ]
