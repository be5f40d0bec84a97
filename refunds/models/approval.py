from enum import StrEnum

from django.db import models

from refunds.models.base import Record, append_only, one_of
from refunds.models.people import User
from refunds.models.refund import Refund


class Decision(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    RELEASED = "released"


class Approval(Record):
    refund = models.ForeignKey(Refund, models.PROTECT, related_name="approvals")
    # None: approved by a tier that asks for no approver.
    approver = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    decision = models.TextField()
    note = models.TextField(default="")
    policy = models.JSONField(default=dict)
    payment_shown = models.JSONField(default=dict)
    created_at = models.DateTimeField()

    class Meta:
        constraints = [
            one_of("decision", Decision, name="approval_decision"),
            models.UniqueConstraint(
                fields=["refund", "approver"],
                condition=models.Q(decision="approved"),
                name="one_approval_per_person",
            ),
        ]
        triggers = [append_only()]


class DailyTotal(models.Model):
    """What was approved automatically in one currency on one day."""

    currency_and_day = models.TextField(primary_key=True)
    amount_minor = models.BigIntegerField(default=0)
