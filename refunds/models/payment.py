from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Left, Lower

from refunds.domain import customers
from refunds.domain.evidence import Status
from refunds.domain.money import Money
from refunds.models.account import Account
from refunds.models.base import Amount, Record, never_deleted, one_of

OUTSIDE = models.Q(refund=None, overruled=False)  # `domain.outside.is_outside`, for a query.


class Payment(Record):
    """As last seen at the provider. Its row is the lock on everything about its refunds."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    provider_id = models.TextField()
    # Set once a read shows that `provider_id` is a second name. The row then holds nothing.
    same_as = models.ForeignKey("self", models.PROTECT, null=True, related_name="aliases")
    other_id = models.TextField(null=True)  # Its second name, to find it by.
    read_at = models.DateTimeField(null=True)
    is_missing = models.BooleanField(default=False)
    captured_minor = models.BigIntegerField(null=True)
    currency = models.CharField(max_length=3, default="")
    unlisted_minor = models.BigIntegerField(default=0)  # In its refunded total, not in its list.
    # The provider says that it has refunds, but neither which nor how much.
    has_unlisted_refunds = models.BooleanField(default=False, db_default=False)
    customer = models.TextField(default="")  # The provider's id for them.
    customer_name = models.TextField(default="", db_default="")
    customer_email = models.TextField(default="", db_default="")
    customer_erased = models.BooleanField(default=False)
    disputed = models.BooleanField(default=False)
    choices = ArrayField(models.TextField(), default=list)
    # Id to sentence: each no that only a database replaced by a restore knew.
    lost_refusals = models.JSONField(default=dict, db_default={})
    # One of its references has a try, or a provider refund, on another payment too.
    is_linked = models.BooleanField(default=False, db_default=False)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider_id", "account"], name="payment_once")
        ]
        indexes = [
            models.Index(
                fields=["other_id"],
                condition=models.Q(other_id__isnull=False),
                name="payment_by_other_id",
            ),
            models.Index(
                Lower("customer"), condition=~models.Q(customer=""), name="payment_by_customer"
            ),
            models.Index(
                Lower("customer_email"),
                condition=~models.Q(customer_email=""),
                name="payment_by_customer_email",
            ),
        ]

    @property
    def captured(self) -> Money | None:
        return None if self.captured_minor is None else Money(self.captured_minor, self.currency)

    @property
    def payer(self) -> str:
        return customers.describe(self.customer_name, self.customer_email, self.customer)


class ProviderRefund(Record, Amount):
    """A refund seen at a provider, ours or not."""

    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    provider_id = models.TextField()
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="provider_refunds")
    refund = models.ForeignKey(
        "refunds.Refund", models.PROTECT, null=True, related_name="provider_refunds"
    )
    marker = models.TextField(default="")
    other_payment = models.TextField(default="")  # It has our key, but refunds this payment.
    status = models.TextField()
    provider_status = models.TextField(default="")
    failure = models.TextField(default="")
    trace_number = models.TextField(default="")
    created_at = models.DateTimeField()  # The provider's time, or else when first seen.
    changed_at = models.DateTimeField()  # Likewise, for its present status.
    learned_at = models.DateTimeField()
    observation = models.ForeignKey(
        "refunds.Observation", models.PROTECT, db_index=False, related_name="+"
    )
    has_succeeded = models.BooleanField(default=False)
    # These two matter only where a provider can repair a failed refund.
    last_success_at = models.DateTimeField(null=True)  # By the provider's date.
    failure_is_final = models.BooleanField(default=False, db_default=False)
    by_finding = models.BooleanField(default=False)  # The status is people's word alone.
    overruled = models.BooleanField(default=False)  # It counts for nothing until seen again.
    # Once a report has shown it: its fields as the other sources alone would have them.
    without_reports = models.JSONField(default=dict, db_default={})
    is_recent = models.BooleanField(default=False)  # Made since the desk began to look.
    is_swept = models.BooleanField(default=False)
    # For one that no refund of the desk's accounts for. `domain.journal` says when it is booked.
    is_accepted = models.BooleanField(default=False)
    is_booked = models.BooleanField(default=False)
    announced_state = models.TextField(default="", db_default="")  # Of its last event, if any.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider_id", "account"], name="provider_refund_once"),
            one_of("status", Status, name="provider_refund_status"),
        ]
        indexes = [
            models.Index(fields=["account", "created_at"], name="provider_refund_by_date"),
            models.Index(
                Left("marker", 32), condition=models.Q(refund=None), name="unclaimed_by_stem"
            ),
            models.Index(
                fields=["trace_number"],
                condition=~models.Q(trace_number=""),
                name="provider_refund_by_trace",
            ),
            models.Index(fields=["id"], condition=OUTSIDE, name="outside_refund_by_id"),
            models.Index(
                fields=["payment"],
                condition=OUTSIDE & models.Q(announced_state=""),
                name="outside_refund_unannounced",
            ),
        ]
        triggers = [never_deleted()]

    @property
    def is_live(self) -> bool:
        return self.status != Status.FAILED and not self.overruled

    @property
    def is_only_in_reports(self) -> bool:
        return bool(self.without_reports) and not self.without_reports["status"]

    @property
    def is_retracted(self) -> bool:
        """Only a retracted finding or a withdrawn report named it, so its terms were a guess."""
        return self.by_finding and self.overruled and self.refund_id is None
