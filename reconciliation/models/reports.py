"""Settlement reports, the refund rows that they hold between them, and the months closed."""

from enum import StrEnum
from typing import Any

import pgtrigger
from django.db import models

from refunds.models import Account, Case, ProviderRefund, User
from refunds.models.base import Amount, Record, append_only, never_deleted, one_of
from refunds.models.sums import note_changes


class ReportState(StrEnum):
    UPLOADED = "uploaded"
    MATCHING = "matching"  # Its rows are stored. Any worker can finish it.
    IMPORTED = "imported"
    REFUSED = "refused"
    WITHDRAWING = "withdrawing"  # Any worker can finish this too.
    WITHDRAWN = "withdrawn"


class RowOutcome(StrEnum):
    WAITING = "waiting"
    MATCHED = "matched"
    UNMATCHED = "unmatched"
    WITHDRAWN = "withdrawn"  # No report that stands has it. Its kind is "withdrawn" too.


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

    # The time that it covers: what the file or the person states, or else that of its rows.
    starts_at = models.DateTimeField(null=True)
    ends_at = models.DateTimeField(null=True)
    has_markers = models.BooleanField(default=False)

    rows_read = models.IntegerField(default=0)
    refund_rows = models.IntegerField(default=0)
    new_rows = models.IntegerField(default=0)  # Refund rows that no earlier file had like this.
    percent = models.IntegerField(default=0)  # Of reading, and then of matching.

    withdrawn_at = models.DateTimeField(null=True)
    withdrawn_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    withdrawal_reason = models.TextField(default="", db_default="")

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


# The tables below are filled a million rows at a time, from tables whose rows are never
# deleted, so their references go unchecked.
_UNCHECKED: dict[str, Any] = {"db_index": False, "db_constraint": False}


class RowContent(Amount):
    """What a report says about a refund. The amount has no sign."""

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

    class Meta:
        abstract = True


_MOVING = ("refund", "return", "not_cleared")  # The kinds of row that move money.


class ReportRows(models.QuerySet["ReportRow"]):
    def standing(self) -> "ReportRows":
        return self.exclude(outcome=RowOutcome.WITHDRAWN)

    def settled(self) -> "ReportRows":
        """Those that say what they took from the balance, or gave back to it."""
        return self.filter(kind__in=_MOVING, settled_minor__isnull=False)


_MONEY_CHANGES = pgtrigger.UpdateOf(  # type: ignore[no-untyped-call]
    "kind", "happened_at", "currency", "amount_minor"
)
# Triggers, so that no way of changing a row can leave the months' totals behind.
_RECORD = """
INSERT INTO reconciliation_reportmovement
    (account_id, provider_id, happened_at, currency, amount_minor)"""
_MOVED = f"""
LATERAL (SELECT amount_minor * CASE kind WHEN 'refund' THEN 1 ELSE -1 END AS minor) signed
WHERE kind IN {_MOVING}"""
_RECORD_NEW_ROWS = f"""{_RECORD}
SELECT account_id, provider_id, happened_at, currency, minor FROM new_rows, {_MOVED} AND minor <> 0;
RETURN NULL;"""
_RECORD_CHANGE = f"""{_RECORD}
SELECT NEW.account_id, NEW.provider_id, happened_at, currency, sum(minor)
FROM (VALUES
    (OLD.kind, OLD.happened_at, OLD.currency, -OLD.amount_minor),
    (NEW.kind, NEW.happened_at, NEW.currency, NEW.amount_minor)
) AS sides (kind, happened_at, currency, amount_minor), {_MOVED}
GROUP BY happened_at, currency HAVING sum(minor) <> 0;
RETURN NULL;"""


class ReportRow(RowContent):
    """A row once, however many files hold it. It is worked out from their `ReportLine`s."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, **_UNCHECKED)
    provider_id = models.TextField()  # The refund's.
    identity = models.TextField()

    outcome = models.TextField()
    provider_refund = models.ForeignKey(
        ProviderRefund, models.PROTECT, null=True, related_name="+", **_UNCHECKED
    )
    # Every unmatched row has one.
    case = models.ForeignKey(
        Case, models.PROTECT, null=True, related_name="report_rows", **_UNCHECKED
    )

    objects = ReportRows.as_manager()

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
        triggers = [
            never_deleted(),
            pgtrigger.Trigger(
                name="record_movements",
                when=pgtrigger.After,
                operation=_MONEY_CHANGES,
                func=_RECORD_CHANGE,
            ),
            pgtrigger.Trigger(
                name="record_first_movements",
                level=pgtrigger.Statement,
                when=pgtrigger.After,
                operation=pgtrigger.Insert,
                referencing=pgtrigger.Referencing(new="new_rows"),  # type: ignore[no-untyped-call]
                func=_RECORD_NEW_ROWS,
            ),
            *note_changes(
                "reported_at",
                "happened_at",
                counted="settled_minor IS NOT NULL",
                summed="kind, settled_minor, settled_currency, payout",
            ),
        ]


class ReportLine(RowContent):
    """A refund row as one file gave it. This is the evidence, so it never changes."""

    id = models.BigAutoField(primary_key=True)
    report = models.ForeignKey(Report, models.PROTECT, related_name="lines", **_UNCHECKED)
    number = models.IntegerField()
    row = models.ForeignKey(ReportRow, models.PROTECT, related_name="+", **_UNCHECKED)
    repeats = models.BigIntegerField(null=True)  # The id of an earlier line that said the same.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["report", "number"], name="report_line_once")
        ]
        indexes = [models.Index(fields=["row"], name="report_line_by_row")]
        triggers = [append_only()]


class ReportMovement(Amount):
    """A change in what the reports show as refunded: a new row, a correction or a withdrawal."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, related_name="+", **_UNCHECKED)
    provider_id = models.TextField()
    happened_at = models.DateTimeField()  # The row's.

    class Meta:
        indexes = [models.Index(fields=["happened_at"], name="report_movement_by_date")]
        triggers = [append_only()]


class MonthClose(Record):
    """One account's month, with its figures as they stood when it was closed."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="closes")
    first_day = models.DateField()
    figures = models.JSONField()
    # The id of a `ReportMovement`. A later one that is dated in this month counts in the open one.
    last_report_row_id = models.BigIntegerField()
    note = models.TextField(default="")
    closed_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    closed_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "first_day"], name="closed_once")]
        triggers = [append_only()]
