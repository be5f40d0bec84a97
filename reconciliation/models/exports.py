from django.db import models

from refunds.models import Account, User
from refunds.models.base import Record, append_only


class JournalExport(Record):
    """The journal of these days was handed out, and may be in the general ledger."""

    # None: all accounts.
    account = models.ForeignKey(
        Account, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    first_day = models.DateField()
    last_day = models.DateField()
    format = models.TextField()
    is_summary = models.BooleanField()
    entries = models.IntegerField()
    # None: a command.
    exported_by = models.ForeignKey(
        User, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    created_at = models.DateTimeField()

    class Meta:
        triggers = [append_only()]
