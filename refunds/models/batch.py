from enum import StrEnum

from django.db import models

from refunds.domain.money import Money
from refunds.models.base import Record, never_deleted, one_of
from refunds.models.people import User


class Batch(Record):
    """The new refunds of one file. They are stored together, and none joins later."""

    name = models.TextField()
    requested_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    created_at = models.DateTimeField()
    size = models.IntegerField(default=0)
    totals_minor = models.JSONField(default=dict)  # By currency.
    least_approvals = models.IntegerField(default=0)

    @property
    def totals(self) -> list[Money]:
        return [Money(minor, code) for code, minor in sorted(self.totals_minor.items())]


class Verdict(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    CANCELLED = "cancelled"


class BatchDecision(Record):
    """What a person decided for a whole batch, while it is applied to each refund and after."""

    batch = models.ForeignKey(Batch, models.PROTECT, related_name="decisions")
    actor = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    verdict = models.TextField()
    note = models.TextField(default="")
    seen = models.JSONField(default=dict)  # A refund's id to the tokens of the concerns accepted.
    applied = models.IntegerField(default=0)
    created_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)
    stopped_because = models.TextField(default="")

    class Meta:
        constraints = [one_of("verdict", Verdict, name="batch_verdict")]
        indexes = [
            models.Index(
                fields=["id"], condition=models.Q(finished_at=None), name="batch_decision_due"
            )
        ]
        triggers = [never_deleted()]


class UploadState(StrEnum):
    CHECKING = "checking"
    REFUSED = "refused"
    READY = "ready"
    STORING = "storing"
    DONE = "done"


class BatchUpload(Record):
    """A file on its way to being a batch. It holds customers' names, so it is not kept."""

    name = models.TextField()
    uploaded_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    content = models.BinaryField()
    state = models.TextField()
    tries = models.IntegerField(default=0)
    preview = models.JSONField(default=dict)
    batch = models.ForeignKey(Batch, models.PROTECT, null=True, db_index=False, related_name="+")
    created_at = models.DateTimeField()

    class Meta:
        constraints = [one_of("state", UploadState, name="batch_upload_state")]
