from django.db import migrations, models
from django.db.models.functions import Now


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="JobState",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("due_at", models.DateTimeField(db_default=Now())),
                ("leased_until", models.DateTimeField(db_default=Now())),
                ("ticket", models.UUIDField(null=True)),
                ("waiting_in", models.TextField(default="")),
                ("failures_in_a_row", models.PositiveIntegerField(default=0)),
            ],
            options={"db_table": "desk_job", "default_permissions": ()},
        ),
    ]
