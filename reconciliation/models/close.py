from django.db import models

from refunds.models import Account, User
from refunds.models.base import Record, append_only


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
