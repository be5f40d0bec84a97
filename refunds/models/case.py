import pgtrigger
from django.db import models

from refunds.domain.cases import CaseKind
from refunds.domain.identity import version_of
from refunds.domain.money import Money
from refunds.models.account import Account
from refunds.models.base import Record, append_only, never_deleted, one_of
from refunds.models.payment import Payment, ProviderRefund
from refunds.models.people import User
from refunds.models.refund import Refund


class Case(Record):
    kind = models.TextField()
    subject = models.TextField(db_index=True)
    summary = models.TextField()
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    payment = models.ForeignKey(Payment, models.PROTECT, null=True, related_name="cases")
    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="cases")
    provider_refund = models.ForeignKey(
        ProviderRefund, models.PROTECT, null=True, related_name="cases"
    )
    amount_minor = models.BigIntegerField(null=True)  # At risk. None for an account's case.
    currency = models.CharField(max_length=3, default="")
    owner = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    opened_at = models.DateTimeField()

    # Set with `closed_at`, or before it while a second person has yet to agree.
    resolution = models.TextField(default="")
    closing_note = models.TextField(default="")
    closed_by = models.ForeignKey(User, models.PROTECT, null=True, db_index=False, related_name="+")
    seconded_by = models.ForeignKey(
        User, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    closed_at = models.DateTimeField(null=True)

    # Copies, which each commit on its payment rewrites while it is open: see `store.case_copies`.
    recorded_step = models.TextField(default="", db_default="")
    debt = models.TextField(default="", db_default="")  # These three are of `risk.OpenCase`.
    outstanding_minor = models.BigIntegerField(null=True)
    is_live = models.BooleanField(default=False, db_default=False)
    own_risk_minor = models.BigIntegerField(null=True)  # See `risk.own_risk`.

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["kind", "subject"],
                condition=models.Q(closed_at__isnull=True),
                name="one_open_case",
            ),
            one_of("kind", CaseKind, name="case_kind"),
        ]
        indexes = [
            models.Index(fields=["closed_at", "id"], name="case_by_closing"),
            models.Index(fields=["kind", "id"], name="case_by_kind"),
            models.Index(
                fields=["recorded_step", "id"],
                condition=models.Q(closed_at=None),
                name="open_case_by_step",
            ),
            models.Index(
                fields=["id"],
                condition=models.Q(closed_at=None, own_risk_minor=None),
                name="open_case_sharing_risk",
            ),
        ]
        triggers = [
            never_deleted(),
            pgtrigger.Protect(
                name="closed_is_final",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    "OLD.closed_at IS NOT NULL"
                    " AND (OLD.closed_at, OLD.resolution, OLD.closed_by_id)"
                    " IS DISTINCT FROM (NEW.closed_at, NEW.resolution, NEW.closed_by_id)"
                ),
            ),
        ]

    def __str__(self) -> str:
        return str(self.refund or (self.payment.provider_id if self.payment else self.account_id))

    @property
    def is_open(self) -> bool:
        return self.closed_at is None

    @property
    def version(self) -> str:
        """Changes with what the case says, and with any proposal to close it."""
        return version_of(self.summary, self.closed_by_id, self.resolution, self.closing_note)

    @property
    def was_closed_by_hand(self) -> bool:
        return self.closed_at is not None and self.closed_by_id is not None

    @property
    def money(self) -> Money | None:
        return None if self.amount_minor is None else Money(self.amount_minor, self.currency)


class CaseNote(Record):
    case = models.ForeignKey(Case, models.PROTECT, related_name="notes")
    author = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    text = models.TextField()
    created_at = models.DateTimeField()

    class Meta:
        triggers = [append_only()]
