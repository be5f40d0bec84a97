"""Settlement reports, the refund rows that they hold between them, and the months closed."""

from enum import StrEnum
from typing import Any

from django.db import models

from refunds.models import Account, Case, ProviderRefund, User
from refunds.models.base import Amount, Record, append_only, never_deleted, one_of


class ReportState(StrEnum):
    UPLOADED = "uploaded"
    MATCHING = "matching"  # Its rows are stored. Any worker can finish it.
    IMPORTED = "imported"
    REFUSED = "refused"


class RowOutcome(StrEnum):
    WAITING = "waiting"
    MATCHED = "matched"
    UNMATCHED = "unmatched"


class Report(Record):
    """One import of one file."""

    account = models.ForeignKey(Account, models.PROTECT, related_name="reports")
    file_name = models.TextField()
    sha256 = models.TextField(default="")
    format = models.TextField(default="")
    uploaded_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField()
    state = models.TextField()
    tries = models.IntegerField(default=0)
    refusal = models.TextField(default="")
    finished_at = models.DateTimeField(null=True)

    # The time that it covers: what the file or the person states, widened to its rows.
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    has_markers = models.BooleanField(default=False)

    rows_read = models.IntegerField(default=0)
    refund_rows = models.IntegerField(default=0)
    new_rows = models.IntegerField(default=0)  # Refund rows that no earlier file had like this.
    percent = models.IntegerField(default=0)  # Of reading, and then of matching.

    class Meta:
        constraints = [one_of("state", ReportState, name="report_state")]
        triggers = [never_deleted()]

    def __str__(self) -> str:
        return self.file_name

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None


class UploadChunk(Record):
    """An upload waits here, where every machine can reach it, and is deleted once it is read."""

    report = models.ForeignKey(Report, models.PROTECT, related_name="chunks")
    number = models.IntegerField()
    content = models.BinaryField()


# The next two tables are filled a million rows at a time, from tables whose rows are never
# deleted, so their references go unchecked.
_UNCHECKED: dict[str, Any] = {"db_index": False, "db_constraint": False}


class ReportRow(Amount):
    """A row about a refund, once however many files hold it. The amount has no sign."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, **_UNCHECKED)
    provider_id = models.TextField()  # The refund's.
    identity = models.TextField()
    kind = models.TextField()  # A refunds.providers.reports.Kind.
    label = models.TextField()
    happened_at = models.DateTimeField()
    payment_reference = models.TextField()
    marker = models.TextField()  # Kept only if it has the form of a key.
    other_scale_minor = models.BigIntegerField(null=True)
    # These are as in refunds.providers.reports.Movement, and empty where no file has given them.
    created_at = models.DateTimeField(null=True)
    may_be_converted = models.BooleanField(db_default=False)
    settled_minor = models.BigIntegerField(null=True)
    settled_currency = models.TextField(db_default="")
    fee_minor = models.BigIntegerField(null=True)
    fee_currency = models.TextField(db_default="")
    exchange_rate = models.DecimalField(max_digits=30, decimal_places=20, null=True)
    payout = models.TextField(db_default="")

    outcome = models.TextField()
    provider_refund = models.ForeignKey(
        ProviderRefund, models.PROTECT, null=True, related_name="+", **_UNCHECKED
    )
    # Every unmatched row has one.
    case = models.ForeignKey(
        Case, models.PROTECT, null=True, related_name="report_rows", **_UNCHECKED
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["provider_id", "account", "identity"], name="report_row_once"
            ),
            one_of("outcome", RowOutcome, name="report_row_outcome"),
        ]
        indexes = [
            models.Index(fields=["happened_at"], name="report_row_by_date"),
            models.Index(
                fields=["account", "id"],
                condition=models.Q(outcome=RowOutcome.WAITING.value),
                name="report_row_waiting",
            ),
            models.Index(
                fields=["case"], condition=models.Q(case__isnull=False), name="report_row_by_case"
            ),
        ]
        triggers = [never_deleted()]


class ReportLine(models.Model):
    """Where a file holds a refund row."""

    id = models.BigAutoField(primary_key=True)
    report = models.ForeignKey(Report, models.PROTECT, related_name="lines", **_UNCHECKED)
    number = models.IntegerField()
    row = models.ForeignKey(ReportRow, models.PROTECT, related_name="+", **_UNCHECKED)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["report", "number"], name="report_line_once")
        ]


class MonthClose(Record):
    """One account's month, with its figures as they stood when it was closed."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="closes")
    first_day = models.DateField()
    figures = models.JSONField()
    # A later report row that is dated in this month counts in the open one.
    last_report_row_id = models.BigIntegerField()
    note = models.TextField(default="")
    closed_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    closed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "first_day"], name="closed_once")]
        triggers = [append_only()]
