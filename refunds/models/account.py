from django.conf import settings
from django.db import models

from refunds.models.people import User


class Account(models.Model):
    """What the desk remembers of a configured account. Its secrets stay in the config."""

    name = models.TextField(primary_key=True)
    provider = models.TextField()
    mode = models.TextField()
    is_configured = models.BooleanField(default=True)
    created_at = models.DateTimeField()

    merchant = models.TextField(default="")  # The provider's own identity for it, once learned.
    merchant_since = models.DateTimeField(null=True)
    merchant_problem = models.TextField(default="")  # While set, the desk makes no call for it.
    is_merchant_confirmed = models.BooleanField(default=False)  # For the credentials in use.
    missing_payments = models.IntegerField(default=0)  # In a row, while it is not confirmed.

    paused_at = models.DateTimeField(null=True)
    paused_by = models.TextField(default="")
    pause_reason = models.TextField(default="")

    last_answer_at = models.DateTimeField(null=True)
    read_trouble = models.TextField(default="")
    send_trouble = models.TextField(default="")
    trouble_detail = models.TextField(default="")
    failed_reads = models.IntegerField(default=0)  # In a row.
    failed_sends = models.IntegerField(default=0)  # In a row.
    probe_at = models.DateTimeField(null=True)  # While sends are in trouble: when one may go.
    calm_until = models.DateTimeField(null=True)  # The worker makes no call before this.

    # How far the desk's clock was ahead of the provider's at its last answer. Behind is negative.
    clock_skew_seconds = models.BigIntegerField(default=0)
    clock_stepped_at = models.DateTimeField(null=True)  # When that changed, by the provider.

    restored_at = models.DateTimeField(null=True)  # Set until the account has caught up.
    last_restored_at = models.DateTimeField(null=True)  # The same moment, kept after that.
    backup_taken_at = models.DateTimeField(null=True)
    caught_up_to = models.DateTimeField(null=True)
    early_resume_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    closed_through = models.DateField(null=True)  # The last day of the last closed month.

    def __str__(self) -> str:
        return self.name

    @property
    def paused(self) -> bool:
        return self.paused_at is not None

    @property
    def trouble(self) -> str:
        return self.send_trouble or self.read_trouble

    @property
    def is_watched(self) -> bool:
        """Also by this process's own config, whatever another process has stored since."""
        own = settings.DESK_CONFIG.accounts.get(self.name)
        return self.mode == "watch" or (own is not None and own.mode == "watch")

    @property
    def may_send(self) -> bool:
        is_stopped = self.paused or self.merchant_problem
        return self.is_configured and not self.is_watched and not is_stopped


class RateBudget(models.Model):
    """Apart from Account, so that waiting for a turn to call never waits on a lock."""

    account_name = models.TextField(primary_key=True)
    next_slot_at = models.DateTimeField()
    reserved_at = models.DateTimeField(null=True)  # In the future if the clock has gone back.


class Heartbeat(models.Model):
    SILENT_AFTER_SECONDS = 30

    worker = models.TextField(primary_key=True)
    seen_at = models.DateTimeField()
