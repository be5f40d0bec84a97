import django.db.models.functions.datetime
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="JobState",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                (
                    "due_at",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                (
                    "leased_until",
                    models.DateTimeField(db_default=django.db.models.functions.datetime.Now()),
                ),
                ("ticket", models.UUIDField(null=True)),
                ("waiting_in", models.TextField(default="")),
                ("failures_in_a_row", models.PositiveIntegerField(default=0)),
            ],
            options={
                "db_table": "desk_job",
                "default_permissions": (),
            },
        ),
    ]
