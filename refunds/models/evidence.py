"""What the desk sent, and what it learned."""

from enum import StrEnum

import pgtrigger
from django.db import models

from refunds.domain.evidence import Source
from refunds.domain.findings import Claim
from refunds.models.base import Record, append_only, never_deleted, one_of
from refunds.models.people import User
from refunds.models.refund import Refund


class Attempt(Record):
    """Committed before the call. The refund's `attempt_deadline` says if the last one is open."""

    refund = models.ForeignKey(Refund, models.PROTECT, db_index=False, related_name="attempts")
    number = models.IntegerField()
    is_replay = models.BooleanField()
    started_by = models.TextField()
    url = models.TextField()
    headers = models.JSONField()
    body = models.TextField()
    started_at = models.DateTimeField()
    deadline = models.DateTimeField()

    class Meta:
        constraints = [
            # Two that open at once take the same number, so one of them cannot commit.
            models.UniqueConstraint(fields=["refund", "number"], name="one_attempt_at_a_time")
        ]
        triggers = [append_only()]


class Sighting(StrEnum):
    """The outcome of an observation that is not a call's reply."""

    FOUND = "found"
    MISSED = "missed"
    NO_ANSWER = "no_answer"


class Observation(Record):
    # None: of a provider refund that was not known to be ours.
    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="observations")
    attempt = models.ForeignKey(
        Attempt, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    source = models.TextField()
    outcome = models.TextField()  # An Outcome for a reply or a replay, else a Sighting.
    summary = models.TextField()
    request_id = models.TextField(default="")
    body = models.JSONField(default=dict)
    asked_at = models.DateTimeField()
    recorded_at = models.DateTimeField()

    class Meta:
        constraints = [one_of("source", Source, name="observation_source")]
        indexes = [
            models.Index(
                models.F("body__id"), condition=models.Q(refund=None), name="observation_of_outside"
            )
        ]
        triggers = [append_only()]


class Finding(Record):
    refund = models.ForeignKey(Refund, models.PROTECT, related_name="findings")
    outcome = models.TextField()
    evidence = models.TextField()
    provider_refund_id = models.TextField(default="")
    recorded_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    recorded_at = models.DateTimeField()
    confirmed_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    confirmed_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            one_of("outcome", Claim, name="finding_outcome"),
            models.CheckConstraint(
                condition=~models.Q(confirmed_by=models.F("recorded_by")),
                name="finding_needs_a_second_person",
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(
                name="claim_is_fixed",
                fields=["refund", "outcome", "evidence", "provider_refund_id", "recorded_by"],
            ),
            pgtrigger.Protect(
                name="confirmed_is_final",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__confirmed_at__isnull=False),
            ),
        ]

    @property
    def retraction(self) -> "Retraction | None":
        """The one that is waiting, or confirmed."""
        return next((each for each in self.retractions.all() if not each.dismissed_at), None)

    @property
    def is_retracted(self) -> bool:
        return bool(self.retraction and self.retraction.confirmed_at)


class Retraction(Record):
    """Takes back a confirmed finding, once a second person confirms that too."""

    finding = models.ForeignKey(Finding, models.PROTECT, related_name="retractions")
    note = models.TextField()
    proposed_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    proposed_at = models.DateTimeField()
    confirmed_by = models.ForeignKey(
        User, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    confirmed_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["finding"], condition=models.Q(dismissed_at=None), name="retracted_once"
            ),
            models.CheckConstraint(
                condition=~models.Q(confirmed_by=models.F("proposed_by")),
                name="retraction_needs_a_second_person",
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(name="proposal_is_fixed", fields=["finding", "note", "proposed_by"]),
            pgtrigger.Protect(
                name="confirmed_is_final",
                operation=pgtrigger.Update,
                condition=pgtrigger.Q(old__confirmed_at__isnull=False),
            ),
        ]


class Attachment(Record):
    """In the database, so that every machine and every backup has it."""

    finding = models.ForeignKey(Finding, models.PROTECT, related_name="attachments")
    name = models.TextField()
    content = models.BinaryField()
    sha256 = models.TextField()

    class Meta:
        triggers = [append_only()]
