from enum import StrEnum

from django.db import models

from refunds.models.base import Record, one_of
from refunds.models.event import Event


class Subscriber(models.Model):
    """How far one of `[[subscribers]]` has been served. Its URL and secret stay in the config."""

    name = models.TextField(primary_key=True)
    since = models.DateTimeField()
    position = models.BigIntegerField()  # Every event up to here has its delivery.


class DeliveryStatus(StrEnum):
    WAITING = "waiting"
    DELIVERED = "delivered"
    FAILED = "failed"  # The desk has stopped trying.


class Delivery(Record):
    """One event for one subscriber. It holds no body, so erased customer data stays erased."""

    subscriber = models.ForeignKey(Subscriber, models.PROTECT, db_index=False)
    event = models.ForeignKey(Event, models.PROTECT, related_name="+")
    status = models.TextField(default=DeliveryStatus.WAITING.value)
    next_try_at = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)  # Since it was opened, or last redelivered.
    tries = models.JSONField(default=list)  # The latest, each with its time and result.

    class Meta:
        constraints = [one_of("status", DeliveryStatus, name="delivery_status")]
        indexes = [
            models.Index(
                fields=["subscriber", "next_try_at", "id"],
                condition=models.Q(next_try_at__isnull=False),
                name="delivery_due",
            ),
            models.Index(fields=["subscriber", "id"], name="delivery_by_subscriber"),
            models.Index(
                fields=["status", "subscriber", "id"],
                condition=~models.Q(status="delivered"),
                name="delivery_outstanding",
            ),
        ]
