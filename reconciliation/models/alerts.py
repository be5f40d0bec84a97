from django.db import models


class AlertChannel(models.Model):
    """Its row is the lock on sending to it."""

    name = models.TextField(primary_key=True)
    quiet_until = models.DateTimeField(null=True)
    failures = models.IntegerField(default=0)  # In a row.


class Announcement(models.Model):
    """A channel has been told about this refund, case, batch or finding."""

    pk = models.CompositePrimaryKey("channel", "topic", "subject")
    channel = models.TextField()
    topic = models.TextField()
    subject = models.UUIDField()
