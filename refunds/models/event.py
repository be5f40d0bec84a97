import pgtrigger
from django.contrib.postgres.indexes import BrinIndex
from django.db import models
from django.db.models.functions import Cast

from refunds.domain.events import Topic
from refunds.models.base import never_deleted
from refunds.models.payment import Payment
from refunds.models.refund import Refund

_THIS_TRANSACTION = Cast(models.Func(function="pg_current_xact_id"), models.TextField())


class Event(models.Model):
    """A change of state, written in that change's commit."""

    topic = models.TextField(default=Topic.REFUND.value, db_default=Topic.REFUND.value)
    # A refund's event has `refund`. Any other has `record_id` and `payment` instead.
    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="events")
    record_id = models.UUIDField(null=True)
    payment = models.ForeignKey(
        Payment, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    state = models.TextField()
    snapshot = models.JSONField()  # The record's changeable fields, as they were then.
    created_at = models.DateTimeField()
    # Its place in the feed, given after the commit: ids are drawn in another order than commits.
    position = models.BigIntegerField(null=True)
    # By this, `store.limits.subtotals` finds all that was committed since it last looked.
    transaction_id = models.BigIntegerField(
        db_default=Cast(_THIS_TRANSACTION, models.BigIntegerField())
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["position"],
                condition=models.Q(position__isnull=False),
                name="event_position",
            )
        ]
        indexes = [
            BrinIndex(fields=["created_at"], name="event_by_date", autosummarize=True),
            models.Index(fields=["transaction_id"], name="event_by_transaction"),
            models.Index(
                fields=["id"], condition=models.Q(position__isnull=True), name="event_unplaced"
            ),
            models.Index(
                fields=["topic", "state", "position"],
                condition=models.Q(position__isnull=False),
                name="event_by_type",
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(name="event_is_fixed", exclude=["position"]),
        ]

    @property
    def type(self) -> str:
        return f"{self.topic}.{self.state}"
