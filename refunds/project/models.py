from django.db import models
from django.db.models.functions import Now


class JobState(models.Model):
    """When a background job is next due, and who runs it now. Shared by all workers."""

    name = models.TextField(primary_key=True)
    due_at = models.DateTimeField(db_default=Now())
    leased_until = models.DateTimeField(db_default=Now())
    ticket = models.UUIDField(null=True)  # Names one run. Null between runs.
    waiting_in = models.TextField(default="")  # The queue that holds the run, until it starts.
    failures_in_a_row = models.PositiveIntegerField(default=0)

    class Meta:
        db_table = "desk_job"
        default_permissions = ()
