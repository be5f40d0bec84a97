"""What providers have told the desk, and how far it has read their lists."""

from django.db import models

from refunds.models import Account


class StoredNotice(models.Model):
    """Word from a webhook or a sweep. The delivery's own body is never kept."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="+")
    source = models.TextField()
    key = models.TextField()  # The same on each repeat.
    content = models.TextField()  # The notice as JSON. Emptied once it is dealt with.
    received_at = models.DateTimeField(db_index=True)
    due_at = models.DateTimeField(null=True)  # None once it is dealt with.
    tries = models.IntegerField(default=0)
    tried_at = models.DateTimeField(null=True)
    has_case = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "key"], name="notice_once")]
        indexes = [
            models.Index(
                fields=["account", "source", "due_at"],
                condition=models.Q(due_at__isnull=False),
                name="notice_due",
            )
        ]


class Sweep(models.Model):
    """The desk's place in the lists of an account, or of one of its sub-accounts."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="+")
    sub_account = models.TextField(default="")
    needed_until = models.DateTimeField(null=True)  # Of a sub-account.
    scanned_to = models.UUIDField(null=True)  # The last provider refund read for sub-accounts.

    watched_since = models.DateTimeField()
    covered_to = models.DateTimeField()  # When the last finished walk began.
    data_ends_at = models.DateTimeField(null=True)  # Set while the lists lag behind that.
    looked_back_at = models.DateTimeField()

    # The walk under way.
    started_at = models.DateTimeField(null=True)
    since = models.DateTimeField(null=True)
    cursor = models.JSONField(null=True)

    failures = models.IntegerField(default=0)  # In a row.
    retry_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["account", "sub_account"], name="one_sweep_an_account")
        ]
