import django.contrib.auth.models
import django.contrib.auth.validators
import django.contrib.postgres.fields
import django.contrib.postgres.indexes
import django.db.models.deletion
import django.db.models.functions.text
import django.utils.timezone
import pgtrigger.compiler
import pgtrigger.migrations
import refunds.models.base
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
    ]

    operations = [
        migrations.CreateModel(
            name="Attachment",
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
                ("name", models.TextField()),
                ("content", models.BinaryField()),
                ("sha256", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Attempt",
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
                ("is_replay", models.BooleanField()),
                ("started_by", models.TextField()),
                ("url", models.TextField()),
                ("headers", models.JSONField()),
                ("body", models.TextField()),
                ("started_at", models.DateTimeField()),
                ("deadline", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Batch",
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
                ("name", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("size", models.IntegerField(default=0)),
                ("totals_minor", models.JSONField(default=dict)),
                ("least_approvals", models.IntegerField(default=0)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="BatchDecision",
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
                ("verdict", models.TextField()),
                ("note", models.TextField(default="")),
                ("seen", models.JSONField(default=dict)),
                ("applied", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("finished_at", models.DateTimeField(null=True)),
                ("stopped_because", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="BatchUpload",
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
                ("name", models.TextField()),
                ("content", models.BinaryField()),
                ("state", models.TextField()),
                ("tries", models.IntegerField(default=0)),
                ("preview", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="CacheEntry",
            fields=[
                ("cache_key", models.CharField(max_length=255, primary_key=True, serialize=False)),
                ("value", models.TextField()),
                ("expires", models.DateTimeField(db_index=True)),
            ],
            options={
                "db_table": "desk_cache",
            },
        ),
        migrations.CreateModel(
            name="Case",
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
                ("kind", models.TextField()),
                ("subject", models.TextField(db_index=True)),
                ("summary", models.TextField()),
                ("amount_minor", models.BigIntegerField(null=True)),
                ("currency", models.CharField(default="", max_length=3)),
                ("opened_at", models.DateTimeField()),
                ("resolution", models.TextField(default="")),
                ("closing_note", models.TextField(default="")),
                ("closed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="CaseNote",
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
                ("text", models.TextField()),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="DailyTotal",
            fields=[
                ("currency_and_day", models.TextField(primary_key=True, serialize=False)),
                ("amount_minor", models.BigIntegerField(default=0)),
            ],
        ),
        migrations.CreateModel(
            name="Delivery",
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
                ("status", models.TextField(default="waiting")),
                ("next_try_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("tries", models.JSONField(default=list)),
            ],
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("state", models.TextField()),
                ("snapshot", models.JSONField()),
                ("created_at", models.DateTimeField()),
                ("position", models.BigIntegerField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Finding",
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
                ("outcome", models.TextField()),
                ("evidence", models.TextField()),
                ("provider_refund_id", models.TextField(default="")),
                ("recorded_at", models.DateTimeField()),
                ("confirmed_at", models.DateTimeField(null=True)),
                ("dismissed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Heartbeat",
            fields=[
                ("worker", models.TextField(primary_key=True, serialize=False)),
                ("seen_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="JournalEntry",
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
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("kind", models.TextField()),
                ("debit_account", models.TextField()),
                ("credit_account", models.TextField()),
                ("happened_on", models.DateField()),
                ("posted_on", models.DateField()),
                ("created_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="LedgerPosting",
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
                ("subject", models.TextField(db_index=True)),
                ("key", models.TextField(unique=True)),
                ("facts", models.JSONField()),
                ("posted", models.DateTimeField()),
                ("content", models.JSONField(default=dict)),
                ("next_try_at", models.DateTimeField(null=True)),
                ("failures", models.IntegerField(default=0)),
                ("problem", models.TextField(default="")),
                ("ledger_entry_id", models.TextField(default="")),
            ],
        ),
        migrations.CreateModel(
            name="Observation",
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
                ("source", models.TextField()),
                ("outcome", models.TextField()),
                ("summary", models.TextField()),
                ("request_id", models.TextField(default="")),
                ("body", models.JSONField(default=dict)),
                ("asked_at", models.DateTimeField()),
                ("recorded_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Payment",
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
                ("provider_id", models.TextField()),
                ("other_id", models.TextField(null=True)),
                ("read_at", models.DateTimeField(null=True)),
                ("is_missing", models.BooleanField(default=False)),
                ("captured_minor", models.BigIntegerField(null=True)),
                ("currency", models.CharField(default="", max_length=3)),
                ("unlisted_minor", models.BigIntegerField(default=0)),
                ("customer", models.TextField(default="")),
                ("customer_erased", models.BooleanField(default=False)),
                ("disputed", models.BooleanField(default=False)),
                (
                    "choices",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ProviderRefund",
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
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("provider_id", models.TextField()),
                ("marker", models.TextField(default="")),
                ("other_payment", models.TextField(default="")),
                ("status", models.TextField()),
                ("provider_status", models.TextField(default="")),
                ("failure", models.TextField(default="")),
                ("trace_number", models.TextField(default="")),
                ("created_at", models.DateTimeField()),
                ("changed_at", models.DateTimeField()),
                ("learned_at", models.DateTimeField()),
                ("has_succeeded", models.BooleanField(default=False)),
                ("by_finding", models.BooleanField(default=False)),
                ("overruled", models.BooleanField(default=False)),
                ("is_recent", models.BooleanField(default=False)),
                ("is_swept", models.BooleanField(default=False)),
                ("is_accepted", models.BooleanField(default=False)),
                ("is_booked", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="RateBudget",
            fields=[
                ("account_name", models.TextField(primary_key=True, serialize=False)),
                ("next_slot_at", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Refund",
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
                ("amount_minor", models.BigIntegerField()),
                ("currency", models.CharField(max_length=3)),
                ("audit_length", models.IntegerField(default=0)),
                ("audit_hash", models.TextField(default="")),
                ("audit_seal", models.TextField(default="")),
                ("reference", models.TextField()),
                ("folded_reference", models.TextField()),
                ("generation", models.IntegerField()),
                ("key", models.TextField()),
                ("payment_reference", models.TextField()),
                ("reason", models.TextField()),
                ("order", models.TextField(default="")),
                ("provider_options", models.JSONField(default=dict)),
                ("least_approvals", models.IntegerField(default=0)),
                ("created_at", models.DateTimeField()),
                ("customer", models.TextField(default="")),
                ("metadata", models.JSONField(default=dict)),
                ("state", models.TextField()),
                ("state_since", models.DateTimeField()),
                ("updated_at", models.DateTimeField()),
                ("hold", models.TextField(default="")),
                ("failure", models.TextField(default="")),
                ("waiting_for", models.TextField(default="")),
                ("provider_refund_id", models.TextField(default="")),
                ("has_succeeded", models.BooleanField(default=False)),
                ("last_evidence", models.TextField(default="")),
                ("last_evidence_at", models.DateTimeField(null=True)),
                ("approvals_needed", models.IntegerField(default=1)),
                ("approvals_given", models.IntegerField(default=0)),
                ("approved_at", models.DateTimeField(null=True)),
                ("concerns", models.JSONField(default=dict)),
                (
                    "accepted_concerns",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), default=list, size=None
                    ),
                ),
                ("attempts_made", models.IntegerField(default=0)),
                ("attempt_deadline", models.DateTimeField(null=True)),
                ("first_sent_at", models.DateTimeField(null=True)),
                ("quiet_since", models.DateTimeField(null=True)),
                ("replay_until", models.DateTimeField(null=True)),
                ("work", models.SmallIntegerField(default=3)),
                ("next_action_at", models.DateTimeField(null=True)),
                ("rechecks", models.IntegerField(default=0)),
                ("follow_until", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="SearchEntry",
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
                (
                    "words",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), size=None
                    ),
                ),
                ("is_personal", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Subscriber",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("since", models.DateTimeField()),
                ("position", models.BigIntegerField()),
            ],
        ),
        migrations.CreateModel(
            name="SystemTrail",
            fields=[
                ("audit_length", models.IntegerField(default=0)),
                ("audit_hash", models.TextField(default="")),
                ("audit_seal", models.TextField(default="")),
                ("subject", models.TextField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.CreateModel(
            name="User",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("password", models.CharField(max_length=128, verbose_name="password")),
                (
                    "last_login",
                    models.DateTimeField(blank=True, null=True, verbose_name="last login"),
                ),
                (
                    "is_superuser",
                    models.BooleanField(
                        default=False,
                        help_text="Designates that this user has all permissions without explicitly assigning them.",
                        verbose_name="superuser status",
                    ),
                ),
                (
                    "username",
                    models.CharField(
                        error_messages={"unique": "A user with that username already exists."},
                        help_text="Required. 150 characters or fewer. Letters, digits and @/./+/-/_ only.",
                        max_length=150,
                        unique=True,
                        validators=[django.contrib.auth.validators.UnicodeUsernameValidator()],
                        verbose_name="username",
                    ),
                ),
                (
                    "first_name",
                    models.CharField(blank=True, max_length=150, verbose_name="first name"),
                ),
                (
                    "last_name",
                    models.CharField(blank=True, max_length=150, verbose_name="last name"),
                ),
                (
                    "email",
                    models.EmailField(blank=True, max_length=254, verbose_name="email address"),
                ),
                (
                    "is_staff",
                    models.BooleanField(
                        default=False,
                        help_text="Designates whether the user can log into this admin site.",
                        verbose_name="staff status",
                    ),
                ),
                (
                    "is_active",
                    models.BooleanField(
                        default=True,
                        help_text="Designates whether this user should be treated as active. Unselect this instead of deleting accounts.",
                        verbose_name="active",
                    ),
                ),
                (
                    "date_joined",
                    models.DateTimeField(
                        default=django.utils.timezone.now, verbose_name="date joined"
                    ),
                ),
                (
                    "roles",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("is_service", models.BooleanField(default=False)),
                (
                    "shown_to",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.TextField(), blank=True, default=list, size=None
                    ),
                ),
                ("session_epoch", models.IntegerField(default=0)),
                (
                    "groups",
                    models.ManyToManyField(
                        blank=True,
                        help_text="The groups this user belongs to. A user will get all permissions granted to each of their groups.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.group",
                        verbose_name="groups",
                    ),
                ),
                (
                    "user_permissions",
                    models.ManyToManyField(
                        blank=True,
                        help_text="Specific permissions for this user.",
                        related_name="user_set",
                        related_query_name="user",
                        to="auth.permission",
                        verbose_name="user permissions",
                    ),
                ),
            ],
            managers=[
                ("objects", django.contrib.auth.models.UserManager()),
            ],
        ),
        migrations.CreateModel(
            name="Account",
            fields=[
                ("name", models.TextField(primary_key=True, serialize=False)),
                ("provider", models.TextField()),
                ("mode", models.TextField()),
                ("is_configured", models.BooleanField(default=True)),
                ("created_at", models.DateTimeField()),
                ("paused_at", models.DateTimeField(null=True)),
                ("paused_by", models.TextField(default="")),
                ("pause_reason", models.TextField(default="")),
                ("last_answer_at", models.DateTimeField(null=True)),
                ("read_trouble", models.TextField(default="")),
                ("send_trouble", models.TextField(default="")),
                ("trouble_detail", models.TextField(default="")),
                ("failed_reads", models.IntegerField(default=0)),
                ("failed_sends", models.IntegerField(default=0)),
                ("probe_at", models.DateTimeField(null=True)),
                ("calm_until", models.DateTimeField(null=True)),
                ("restored_at", models.DateTimeField(null=True)),
                ("backup_taken_at", models.DateTimeField(null=True)),
                ("caught_up_to", models.DateTimeField(null=True)),
                ("closed_through", models.DateField(null=True)),
                (
                    "early_resume_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ApiToken",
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
                ("digest", models.TextField(unique=True)),
                ("hint", models.TextField()),
                ("created_at", models.DateTimeField()),
                ("revoked_at", models.DateTimeField(null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="tokens",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="Approval",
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
                ("decision", models.TextField()),
                ("note", models.TextField(default="")),
                ("policy", models.JSONField(default=dict)),
                ("payment_shown", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField()),
                (
                    "approver",
                    models.ForeignKey(
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.TextField(db_collation="C")),
                ("number", models.IntegerField()),
                ("actor", models.TextField()),
                ("action", models.TextField()),
                ("before", models.JSONField(default=dict)),
                ("after", models.JSONField(default=dict)),
                ("created_at", models.DateTimeField()),
                ("hash", models.TextField()),
            ],
            options={
                "indexes": [
                    models.Index(
                        condition=models.Q(("subject__contains", ":")),
                        fields=["created_at"],
                        name="system_audit_by_date",
                    )
                ],
                "constraints": [
                    models.UniqueConstraint(fields=("subject", "number"), name="audit_chain")
                ],
            },
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="auditentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="67bc8d746fadfa245125f7d1767f86d46f12fb73",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_3dd72",
                    table="refunds_auditentry",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddField(
            model_name="batch",
            name="requested_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="batchdecision",
            name="actor",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="batchdecision",
            name="batch",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="decisions",
                to="refunds.batch",
            ),
        ),
        migrations.AddField(
            model_name="batchupload",
            name="batch",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.batch",
            ),
        ),
        migrations.AddField(
            model_name="batchupload",
            name="uploaded_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="account",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.account"
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="closed_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="owner",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="seconded_by",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="casenote",
            name="author",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="casenote",
            name="case",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="notes", to="refunds.case"
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="event",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="+", to="refunds.event"
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="confirmed_by",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="recorded_by",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="attachment",
            name="finding",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attachments",
                to="refunds.finding",
            ),
        ),
        migrations.AddField(
            model_name="journalentry",
            name="account",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.account"
            ),
        ),
        migrations.AddField(
            model_name="ledgerposting",
            name="entry",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="posting",
                to="refunds.journalentry",
            ),
        ),
        migrations.AddField(
            model_name="ledgerposting",
            name="ledger_account",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.account",
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="attempt",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.attempt",
            ),
        ),
        migrations.AddField(
            model_name="journalentry",
            name="observation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.observation",
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="account",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.account"
            ),
        ),
        migrations.AddField(
            model_name="payment",
            name="same_as",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="aliases",
                to="refunds.payment",
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="payment",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cases",
                to="refunds.payment",
            ),
        ),
        migrations.AddField(
            model_name="providerrefund",
            name="account",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.account"
            ),
        ),
        migrations.AddField(
            model_name="providerrefund",
            name="observation",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="refunds.observation",
            ),
        ),
        migrations.AddField(
            model_name="providerrefund",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="provider_refunds",
                to="refunds.payment",
            ),
        ),
        migrations.AddField(
            model_name="journalentry",
            name="provider_refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="journal_entries",
                to="refunds.providerrefund",
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="provider_refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cases",
                to="refunds.providerrefund",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="account",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.account"
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="batch",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refunds",
                to="refunds.batch",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="on_behalf_of",
            field=models.ForeignKey(
                db_index=False,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="payment",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="refunds",
                to="refunds.payment",
            ),
        ),
        migrations.AddField(
            model_name="refund",
            name="requested_by",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="providerrefund",
            name="refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="provider_refunds",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="observation",
            name="refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="observations",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="journalentry",
            name="refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="journal_entries",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="finding",
            name="refund",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="findings",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="event",
            name="refund",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="events",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="case",
            name="refund",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="cases",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="refund",
            field=models.ForeignKey(
                db_index=False,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="approval",
            name="refund",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="approvals",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="searchentry",
            name="refund",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="search_entries",
                to="refunds.refund",
            ),
        ),
        migrations.AddField(
            model_name="delivery",
            name="subscriber",
            field=models.ForeignKey(
                db_index=False, on_delete=django.db.models.deletion.PROTECT, to="refunds.subscriber"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="systemtrail",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="deaae8b0926ecf0d2b8aa13a24e67d95798e4be6",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_dd3a3",
                    table="refunds_systemtrail",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("username"), name="user_name_in_any_case"
            ),
        ),
        migrations.AddConstraint(
            model_name="user",
            constraint=models.UniqueConstraint(
                django.db.models.functions.text.Lower("email"),
                condition=models.Q(("email", ""), _negated=True),
                name="user_email_in_any_case",
            ),
        ),
        migrations.AddIndex(
            model_name="batchdecision",
            index=models.Index(
                condition=models.Q(("finished_at", None)), fields=["id"], name="batch_decision_due"
            ),
        ),
        migrations.AddConstraint(
            model_name="batchdecision",
            constraint=models.CheckConstraint(
                condition=models.Q(("verdict__in", ["approved", "rejected", "cancelled"])),
                name="batch_verdict",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="batchdecision",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="fd903bf6ba0e9ed2f009bc56ad392f139cf36a7a",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_63465",
                    table="refunds_batchdecision",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="batchupload",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    ("state__in", ["checking", "refused", "ready", "storing", "done"])
                ),
                name="batch_upload_state",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="casenote",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="04f3a923dde081927847b822f29e7b69ce6b3a72",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_3587f",
                    table="refunds_casenote",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="attachment",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="84583afe9749006f179dc587cd67c2a38f5d422e",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_65bed",
                    table="refunds_attachment",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="ledgerposting",
            index=models.Index(
                condition=models.Q(("next_try_at__isnull", False)),
                fields=["next_try_at"],
                name="posting_due",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerposting",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="ce026075d7f5a2db0d4afb0091d1c402055ba746",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_5493c",
                    table="refunds_ledgerposting",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="ledgerposting",
            trigger=pgtrigger.compiler.Trigger(
                name="key_is_fixed",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."entry_id" IS DISTINCT FROM (NEW."entry_id") OR OLD."key" IS DISTINCT FROM (NEW."key") OR OLD."facts" IS DISTINCT FROM (NEW."facts") OR OLD."posted" IS DISTINCT FROM (NEW."posted"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="7f699461cf65389ec597b009e08d850922be0fa6",
                    operation="UPDATE",
                    pgid="pgtrigger_key_is_fixed_472b2",
                    table="refunds_ledgerposting",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="payment",
            index=models.Index(
                condition=models.Q(("other_id__isnull", False)),
                fields=["other_id"],
                name="payment_by_other_id",
            ),
        ),
        migrations.AddConstraint(
            model_name="payment",
            constraint=models.UniqueConstraint(
                fields=("provider_id", "account"), name="payment_once"
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("next_action_at__isnull", False)),
                fields=["account", "work", "next_action_at"],
                name="refund_due",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(fields=["state", "id", "account"], name="refund_by_state"),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(fields=["account", "id"], name="refund_by_account"),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("batch__isnull", False)),
                fields=["batch", "state"],
                name="refund_by_batch",
            ),
        ),
        migrations.AddIndex(
            model_name="refund",
            index=models.Index(
                condition=models.Q(("batch__isnull", True), ("state", "awaiting_approval")),
                fields=["id"],
                name="refund_awaiting_alone",
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(
                fields=("folded_reference", "generation"), name="one_refund_per_reference"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.UniqueConstraint(fields=("key",), name="one_refund_per_key"),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(
                condition=models.Q(("amount_minor__gt", 0)), name="refund_positive"
            ),
        ),
        migrations.AddConstraint(
            model_name="refund",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "state__in",
                        [
                            "awaiting_approval",
                            "approved",
                            "sending",
                            "unknown",
                            "pending",
                            "succeeded",
                            "failed",
                            "rejected",
                            "cancelled",
                        ],
                    )
                ),
                name="refund_state",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="f3a59d2af06f2e9efd053918b85ad25c8315c431",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_27e57",
                    table="refunds_refund",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="refund",
            trigger=pgtrigger.compiler.Trigger(
                name="intent_is_fixed",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."reference" IS DISTINCT FROM (NEW."reference") OR OLD."folded_reference" IS DISTINCT FROM (NEW."folded_reference") OR OLD."generation" IS DISTINCT FROM (NEW."generation") OR OLD."key" IS DISTINCT FROM (NEW."key") OR OLD."account_id" IS DISTINCT FROM (NEW."account_id") OR OLD."payment_reference" IS DISTINCT FROM (NEW."payment_reference") OR OLD."amount_minor" IS DISTINCT FROM (NEW."amount_minor") OR OLD."currency" IS DISTINCT FROM (NEW."currency") OR OLD."reason" IS DISTINCT FROM (NEW."reason") OR OLD."order" IS DISTINCT FROM (NEW."order") OR OLD."provider_options" IS DISTINCT FROM (NEW."provider_options") OR OLD."requested_by_id" IS DISTINCT FROM (NEW."requested_by_id") OR OLD."on_behalf_of_id" IS DISTINCT FROM (NEW."on_behalf_of_id") OR OLD."batch_id" IS DISTINCT FROM (NEW."batch_id") OR OLD."least_approvals" IS DISTINCT FROM (NEW."least_approvals") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="ef1694a79e9f8e6f7afd90f4bed6bf82e6a3e1d5",
                    operation="UPDATE",
                    pgid="pgtrigger_intent_is_fixed_4c9f6",
                    table="refunds_refund",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="providerrefund",
            index=models.Index(fields=["account", "created_at"], name="provider_refund_by_date"),
        ),
        migrations.AddConstraint(
            model_name="providerrefund",
            constraint=models.UniqueConstraint(
                fields=("provider_id", "account"), name="provider_refund_once"
            ),
        ),
        migrations.AddConstraint(
            model_name="providerrefund",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["pending", "succeeded", "failed"])),
                name="provider_refund_status",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="providerrefund",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="07c9b9eaf62845f0b115d96b6acf8deb56074b50",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_610f0",
                    table="refunds_providerrefund",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="observation",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "source__in",
                        ["reply", "replay", "lookup", "webhook", "sweep", "report", "finding"],
                    )
                ),
                name="observation_source",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="observation",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="c491ff4a4ce9c7438942769db3df00819af57a45",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_53443",
                    table="refunds_observation",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="journalentry",
            index=models.Index(fields=["account", "posted_on"], name="journal_by_date"),
        ),
        migrations.AddConstraint(
            model_name="journalentry",
            constraint=models.CheckConstraint(
                condition=models.Q(("kind__in", ["refund", "reversal"])), name="journal_kind"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="journalentry",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="44824b5c463d6b099e3500abc65a6840694c5580",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_242d8",
                    table="refunds_journalentry",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.CheckConstraint(
                condition=models.Q(("outcome__in", ["made", "not_made"])), name="finding_outcome"
            ),
        ),
        migrations.AddConstraint(
            model_name="finding",
            constraint=models.CheckConstraint(
                condition=models.Q(("confirmed_by", models.F("recorded_by")), _negated=True),
                name="finding_needs_a_second_person",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="finding",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="9f077183330934b2c4cc8e0b84ed705241e1fdeb",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_88742",
                    table="refunds_finding",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="finding",
            trigger=pgtrigger.compiler.Trigger(
                name="claim_is_fixed",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."refund_id" IS DISTINCT FROM (NEW."refund_id") OR OLD."outcome" IS DISTINCT FROM (NEW."outcome") OR OLD."evidence" IS DISTINCT FROM (NEW."evidence") OR OLD."provider_refund_id" IS DISTINCT FROM (NEW."provider_refund_id") OR OLD."recorded_by_id" IS DISTINCT FROM (NEW."recorded_by_id"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="96decea6e5a39715f0fd1556805da4edce6bd1ed",
                    operation="UPDATE",
                    pgid="pgtrigger_claim_is_fixed_1a28e",
                    table="refunds_finding",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="finding",
            trigger=pgtrigger.compiler.Trigger(
                name="confirmed_is_final",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."confirmed_at" IS NOT NULL)',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="a8daaccd1a907d3076155679edc9c394d49c6f89",
                    operation="UPDATE",
                    pgid="pgtrigger_confirmed_is_final_d4b43",
                    table="refunds_finding",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=django.contrib.postgres.indexes.BrinIndex(
                autosummarize=True, fields=["created_at"], name="event_by_date"
            ),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(
                condition=models.Q(("position__isnull", True)), fields=["id"], name="event_unplaced"
            ),
        ),
        migrations.AddConstraint(
            model_name="event",
            constraint=models.UniqueConstraint(
                condition=models.Q(("position__isnull", False)),
                fields=("position",),
                name="event_position",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="3adda95b3bce0e215617f1ad07e49d65e5433f3b",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_c3e22",
                    table="refunds_event",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="event",
            trigger=pgtrigger.compiler.Trigger(
                name="event_is_fixed",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition='WHEN (OLD."id" IS DISTINCT FROM (NEW."id") OR OLD."refund_id" IS DISTINCT FROM (NEW."refund_id") OR OLD."state" IS DISTINCT FROM (NEW."state") OR OLD."snapshot" IS DISTINCT FROM (NEW."snapshot") OR OLD."created_at" IS DISTINCT FROM (NEW."created_at"))',
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="b8d00f43bfa6f4381855e23d0f32e0f207c94218",
                    operation="UPDATE",
                    pgid="pgtrigger_event_is_fixed_73a93",
                    table="refunds_event",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["closed_at", "id"], name="case_by_closing"),
        ),
        migrations.AddIndex(
            model_name="case",
            index=models.Index(fields=["kind", "id"], name="case_by_kind"),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.UniqueConstraint(
                condition=models.Q(("closed_at__isnull", True)),
                fields=("kind", "subject"),
                name="one_open_case",
            ),
        ),
        migrations.AddConstraint(
            model_name="case",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    (
                        "kind__in",
                        [
                            "unknown",
                            "overdue",
                            "failed",
                            "late_failure",
                            "held",
                            "duplicate",
                            "mismatch",
                            "outside_refund",
                            "dispute",
                            "unmatched_report_row",
                            "missing_from_report",
                            "account",
                        ],
                    )
                ),
                name="case_kind",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="case",
            trigger=pgtrigger.compiler.Trigger(
                name="never_deleted",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot delete rows from % table', TG_TABLE_NAME;",
                    hash="37bf7d349c356c42208c73ee472080f86725b51c",
                    operation="DELETE",
                    pgid="pgtrigger_never_deleted_2aa05",
                    table="refunds_case",
                    when="BEFORE",
                ),
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="case",
            trigger=pgtrigger.compiler.Trigger(
                name="closed_is_final",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    condition="WHEN (OLD.closed_at IS NOT NULL AND (OLD.closed_at, OLD.resolution, OLD.closed_by_id) IS DISTINCT FROM (NEW.closed_at, NEW.resolution, NEW.closed_by_id))",
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update rows from % table', TG_TABLE_NAME;",
                    hash="d176c115f67dca50a1973c066664a182d6202df8",
                    operation="UPDATE",
                    pgid="pgtrigger_closed_is_final_f4079",
                    table="refunds_case",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="attempt",
            constraint=models.UniqueConstraint(
                fields=("refund", "number"), name="one_attempt_at_a_time"
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="attempt",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="12e62c7f06dc7e4355d790f3e15e711151584f14",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_7b0c6",
                    table="refunds_attempt",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.CheckConstraint(
                condition=models.Q(("decision__in", ["approved", "rejected", "released"])),
                name="approval_decision",
            ),
        ),
        migrations.AddConstraint(
            model_name="approval",
            constraint=models.UniqueConstraint(
                condition=models.Q(("decision", "approved")),
                fields=("refund", "approver"),
                name="one_approval_per_person",
            ),
        ),
        pgtrigger.migrations.AddTrigger(
            model_name="approval",
            trigger=pgtrigger.compiler.Trigger(
                name="append_only",
                sql=pgtrigger.compiler.UpsertTriggerSql(
                    func="RAISE EXCEPTION 'pgtrigger: Cannot update or delete rows from % table', TG_TABLE_NAME;",
                    hash="4a4d7973d77e6bab0367c801d668e4da4c49affd",
                    operation="UPDATE OR DELETE",
                    pgid="pgtrigger_append_only_753a5",
                    table="refunds_approval",
                    when="BEFORE",
                ),
            ),
        ),
        migrations.AddIndex(
            model_name="searchentry",
            index=django.contrib.postgres.indexes.GinIndex(
                fastupdate=False, fields=["words"], name="search_words"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("next_try_at__isnull", False)),
                fields=["subscriber", "next_try_at", "id"],
                name="delivery_due",
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["subscriber", "id"], name="delivery_by_subscriber"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                condition=models.Q(("status", "delivered"), _negated=True),
                fields=["status", "subscriber", "id"],
                name="delivery_outstanding",
            ),
        ),
        migrations.AddConstraint(
            model_name="delivery",
            constraint=models.CheckConstraint(
                condition=models.Q(("status__in", ["waiting", "delivered", "failed"])),
                name="delivery_status",
            ),
        ),
    ]
