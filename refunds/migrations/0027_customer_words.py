from django.contrib.postgres.indexes import GinIndex
from django.db import migrations, models
from django.db.models.functions import Lower


class Migration(migrations.Migration):
    dependencies = [
        ("refunds", "0026_limits_at_size"),
    ]

    operations = [
        migrations.AddIndex(
            model_name="refund",
            index=GinIndex(
                models.Func(
                    Lower("customer"), models.Value("[^a-z0-9_]+"), function="regexp_split_to_array"
                ),
                condition=models.Q(("customer__regex", "@|cus_")),
                fastupdate=False,
                name="refund_by_customer_words",
            ),
        ),
    ]
