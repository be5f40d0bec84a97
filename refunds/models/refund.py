import pgtrigger
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models.functions import Lower

from refunds.domain.schedule import Work
from refunds.domain.states import State
from refunds.models.account import Account
from refunds.models.audit import ChainHead
from refunds.models.base import Amount, Record, never_deleted, one_of
from refunds.models.batch import Batch
from refunds.models.payment import Payment
from refunds.models.people import User

# What was asked for and approved. A trigger keeps these, and the first audit entry repeats them.
BUSINESS_FIELDS = (
    "reference",
    "folded_reference",
    "generation",
    "key",
    "account",
    "payment_reference",
    "amount_minor",
    "currency",
    "reason",
    "reason_code",
    "order",
    "provider_options",
    "requested_by",
    "on_behalf_of",
    "on_behalf_of_email",
    "batch",
    "least_approvals",
)


class Refund(Record, Amount, ChainHead):
    """One generation of an intent. The row is also the work queue."""

    reference = models.TextField()
    folded_reference = models.TextField()
    generation = models.IntegerField()
    key = models.TextField()
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    payment_reference = models.TextField()  # The payment's id as the caller gave it.
    payment = models.ForeignKey(Payment, models.PROTECT, related_name="refunds")
    reason = models.TextField()
    reason_code = models.TextField(default="", db_default="")
    order = models.TextField(default="")
    provider_options = models.JSONField(default=dict)
    requested_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    on_behalf_of = models.ForeignKey(
        User, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    # In lower case, where the request gave an address. It need not be any user's.
    on_behalf_of_email = models.TextField(default="", db_default="")
    batch = models.ForeignKey(
        Batch, models.PROTECT, null=True, db_index=False, related_name="refunds"
    )
    least_approvals = models.IntegerField(default=0)  # Set by its batch, or an earlier try.
    # The folded reference whose debt it pays the rest of. It then adds no debt of its own.
    rest_of = models.TextField(default="", db_default="")
    created_at = models.DateTimeField()

    # Erasable, so never copied into a record that is kept for ever.
    customer = models.TextField(default="")
    customer_email = models.TextField(default="", db_default="")  # In lower case.
    metadata = models.JSONField(default=dict)

    state = models.TextField()
    state_since = models.DateTimeField()
    updated_at = models.DateTimeField()
    hold = models.TextField(default="")
    # Why it needs a release after a restore. Unlike a hold, it outlasts a change of state.
    restore_hold = models.TextField(default="", db_default="")
    failure = models.TextField(default="")
    waiting_for = models.TextField(default="")  # Why an approved refund has not gone yet.
    provider_refund_id = models.TextField(default="")
    has_succeeded = models.BooleanField(default=False)
    is_owed = models.BooleanField(default=False, db_default=False)  # See `domain.balance`.
    has_adjustments = models.BooleanField(default=False, db_default=False)  # Spares a query.
    last_evidence = models.TextField(default="")
    last_evidence_at = models.DateTimeField(null=True)

    approvals_needed = models.IntegerField(default=1)
    approvals_given = models.IntegerField(default=0)
    approved_at = models.DateTimeField(null=True)
    approved_by = models.JSONField(default=list, db_default=[])  # User names, in lower case.
    past_limits = models.JSONField(default=list, db_default=[])  # Each `Limit.label`.
    approval_rules = models.JSONField(default=list, db_default=[])  # A sentence for each.
    concerns = models.JSONField(default=dict)  # Token to sentence: what an approver should see.
    # While it awaits approval: its payment was read, but shows nothing to hold against `customer`.
    is_uncompared = models.BooleanField(default=False, db_default=False)
    accepted_by = models.JSONField(default=dict)  # A concern's token to its acceptors' ids.
    rejected_by = models.TextField(default="")  # Or cancelled by, where that counts as a no.
    rejection_note = models.TextField(default="")
    proposed_retraction = models.TextField(default="", db_default="")  # A sentence, while it waits.
    # Of those given. After a restore, their givers turned out to have lost the right.
    void_approvals = models.IntegerField(default=0, db_default=0)

    attempts_made = models.IntegerField(default=0)
    attempt_deadline = models.DateTimeField(null=True)  # Set while the last attempt is open.
    first_sent_at = models.DateTimeField(null=True)  # Of the first that may have arrived.
    quiet_since = models.DateTimeField(null=True)  # The end of the last that may have arrived.
    replay_until = models.DateTimeField(null=True)

    work = models.SmallIntegerField(default=Work.READ.value)
    next_action_at = models.DateTimeField(null=True)
    claimed_by = models.IntegerField(null=True)  # A worker's number, while that works on it.
    rechecks = models.IntegerField(default=0)
    follow_until = models.DateTimeField(null=True)  # Looked up until then, although it has ended.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["folded_reference", "generation"], name="one_refund_per_reference"
            ),
            models.UniqueConstraint(fields=["key"], name="one_refund_per_key"),
            models.CheckConstraint(condition=models.Q(amount_minor__gt=0), name="refund_positive"),
            one_of("state", State, name="refund_state"),
        ]
        indexes = [
            models.Index(
                fields=["account", "work", "next_action_at"],
                condition=models.Q(next_action_at__isnull=False),
                name="refund_due",
            ),
            models.Index(
                fields=["claimed_by"],
                condition=models.Q(claimed_by__isnull=False),
                name="refund_claimed",
            ),
            # With the account, so that a list by both passes over other accounts in the index.
            models.Index(fields=["state", "id", "account"], name="refund_by_state"),
            models.Index(fields=["account", "id"], name="refund_by_account"),
            models.Index(fields=["created_at"], name="refund_by_date"),
            models.Index(fields=["requested_by", "created_at"], name="refund_by_requester_date"),
            models.Index(
                fields=["on_behalf_of", "created_at"],
                condition=models.Q(on_behalf_of__isnull=False),
                name="refund_for_user",
            ),
            models.Index(
                fields=["on_behalf_of_email", "created_at"],
                condition=~models.Q(on_behalf_of_email=""),
                name="refund_for_address",
            ),
            models.Index(
                fields=["created_at"],
                condition=models.Q(generation__gt=1) | ~models.Q(rest_of=""),
                name="refund_later_try",
            ),
            models.Index(
                fields=["state_since"],
                condition=models.Q(state="failed") | ~models.Q(rejected_by=""),
                name="refund_stopped",
            ),
            models.Index(
                Lower("customer"),
                "created_at",
                condition=~models.Q(customer=""),
                name="refund_by_customer",
            ),
            # To find an address or an id inside a text such as "Ann <ann@shop.example>".
            GinIndex(
                models.Func(
                    Lower("customer"), models.Value("[^a-z0-9_]+"), function="regexp_split_to_array"
                ),
                condition=models.Q(customer__regex="@|cus_"),
                fastupdate=False,
                name="refund_by_customer_words",
            ),
            models.Index(
                fields=["customer_email"],
                condition=~models.Q(customer_email=""),
                name="refund_by_customer_email",
            ),
            models.Index(
                fields=["batch", "state"],
                condition=models.Q(batch__isnull=False),
                name="refund_by_batch",
            ),
            models.Index(
                fields=["id"],
                condition=models.Q(state="awaiting_approval", batch__isnull=True),
                name="refund_awaiting_alone",
            ),
            models.Index(
                fields=["account", "id"],
                condition=~models.Q(restore_hold=""),
                name="refund_awaiting_release",
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(name="intent_is_fixed", fields=[*BUSINESS_FIELDS, "created_at"]),
            pgtrigger.ReadOnly(name="debt_is_fixed", fields=["rest_of"]),
        ]

    def __str__(self) -> str:
        return self.reference

    @property
    def asked_for(self) -> str:
        """Whom it was requested on behalf of, as the request named them."""
        return self.on_behalf_of_email or str(self.on_behalf_of or "")

    @property
    def debt(self) -> str:
        """The folded reference whose balance it counts in."""
        return self.rest_of or self.folded_reference

    @property
    def stem(self) -> str:
        return self.key.partition("-")[0]
