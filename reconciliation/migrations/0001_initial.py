import refunds.models.base
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="AlertChannel",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("quiet_until", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Announcement",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "channel",
                        "topic",
                        "subject",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("channel", models.TextField()),
                ("topic", models.TextField()),
                ("subject", models.UUIDField()),
            ],
        ),
        migrations.CreateModel(
            name="MonthClose",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=refunds.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("first_day", models.DateField()),
                ("figures", models.JSONField()),
                ("last_report_row_id", models.BigIntegerField()),
                ("note", models.TextField(default="")),
                ("closed_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Report",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=refunds.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("file_name", models.TextField()),
                ("sha256", models.TextField(default="")),
                ("format", models.TextField(default="")),
                ("created_at", models.DateTimeField()),
                ("state", models.TextField()),
                ("tries", models.IntegerField(default=0)),
                ("refusal", models.TextField(default="")),
                ("finished_at", models.DateTimeField(null=True)),
                ("starts_at", models.DateTimeField(null=True)),
                ("ends_at", models.DateTimeField(null=True)),
                ("has_markers", models.BooleanField(default=False)),
                ("rows_read", models.IntegerField(default=0)),
                ("refund_rows", models.IntegerField(default=0)),
                ("new_rows", models.IntegerField(default=0)),
                ("percent", models.IntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="ReportLine",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("number", models.IntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="ReportRow",
            fields=[
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("provider_id", models.TextField()),
                ("identity", models.TextField()),
                ("kind", models.TextField()),
                ("label", models.TextField()),
                ("happened_at", models.DateTimeField()),
                ("payment_reference", models.TextField()),
                ("marker", models.TextField()),
                ("other_scale_minor", models.BigIntegerField(null=True)),
                ("outcome", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="StoredNotice",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("source", models.TextField()),
                ("key", models.TextField()),
                ("content", models.TextField()),
                ("received_at", models.DateTimeField(db_index=True)),
                ("due_at", models.DateTimeField(null=True)),
                ("tries", models.IntegerField(default=0)),
                ("tried_at", models.DateTimeField(null=True)),
                ("has_case", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Sweep",
            fields=[
                ("id", models.BigAutoField(primary_key=True, serialize=False)),
                ("sub_account", models.TextField(default="")),
                ("needed_until", models.DateTimeField(null=True)),
                ("scanned_to", models.UUIDField(null=True)),
                ("watched_since", models.DateTimeField()),
                ("covered_to", models.DateTimeField()),
                ("looked_back_at", models.DateTimeField()),
                ("started_at", models.DateTimeField(null=True)),
                ("since", models.DateTimeField(null=True)),
                ("cursor", models.JSONField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("retry_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="UploadChunk",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=refunds.models.base.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.IntegerField()),
                ("content", models.BinaryField()),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
