from django.db import models

from refunds.models.base import append_only, never_deleted


class ChainHead(models.Model):
    """The sealed end of a subject's audit chain, so that a cut from the end shows."""

    audit_length = models.IntegerField(default=0)
    audit_hash = models.TextField(default="")
    audit_seal = models.TextField(default="")

    class Meta:
        abstract = True


class SystemTrail(ChainHead):
    """The chain of a subject other than a refund, such as "user:7" or "account:stripe-us"."""

    subject = models.TextField(primary_key=True)

    class Meta:
        triggers = [never_deleted()]


class AuditEntry(models.Model):
    subject = models.TextField(db_collation="C")  # A refund's id, or a SystemTrail's subject.
    number = models.IntegerField()
    actor = models.TextField()
    action = models.TextField()
    before = models.JSONField(default=dict)
    after = models.JSONField(default=dict)
    created_at = models.DateTimeField()
    hash = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["subject", "number"], name="audit_chain")]
        indexes = [
            models.Index(
                fields=["created_at"],
                condition=models.Q(subject__contains=":"),
                name="system_audit_by_date",
            )
        ]
        triggers = [append_only()]
