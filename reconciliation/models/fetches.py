"""How far the desk has fetched each account's settlement data."""

from django.db import models

from refunds.models import Account


class ReportFetch(models.Model):
    """A file that the provider has announced or, with no `file_name`, the account's daily fetch."""

    id = models.BigAutoField(primary_key=True)
    account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="+")
    file_name = models.TextField(default="")
    fetched_to = models.DateTimeField(null=True)  # Of a file: when it was fetched.
    retry_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)  # In a row.
    has_case = models.BooleanField(default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "file_name"], name="fetch_once")]
