import pgtrigger
from django.contrib.postgres.indexes import BrinIndex
from django.db import models

from refunds.models.base import never_deleted
from refunds.models.refund import Refund


class Event(models.Model):
    """A change of state, written in that change's commit."""

    refund = models.ForeignKey(Refund, models.PROTECT, related_name="events")
    state = models.TextField()
    snapshot = models.JSONField()  # The refund's changeable fields, as they were then.
    created_at = models.DateTimeField()
    # Its place in the feed, given after the commit: ids are drawn in another order than commits.
    position = models.BigIntegerField(null=True)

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
            models.Index(
                fields=["id"], condition=models.Q(position__isnull=True), name="event_unplaced"
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(name="event_is_fixed", exclude=["position"]),
        ]
