import pgtrigger
from django.db import models

from refunds.domain import adjustments, balance
from refunds.domain.balance import AdjustmentKind
from refunds.domain.money import Money
from refunds.models.account import Account
from refunds.models.base import Amount, Record, never_deleted, one_of
from refunds.models.case import Case
from refunds.models.payment import Payment, ProviderRefund
from refunds.models.people import User
from refunds.models.refund import Refund

FIGURES = ("owed", "paid", "again", *AdjustmentKind)


class Balance(Record):
    """A copy of `domain.balance.balance_of` for one reference, rewritten by each commit."""

    reference = models.TextField()
    folded_reference = models.TextField()
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    payment = models.ForeignKey(Payment, models.PROTECT, db_index=False, related_name="+")
    # Its newest generation.
    refund = models.ForeignKey(Refund, models.PROTECT, db_index=False, related_name="+")
    currency = models.CharField(max_length=3)
    owed_minor = models.BigIntegerField(default=0)
    paid_minor = models.BigIntegerField(default=0)
    again_minor = models.BigIntegerField(default=0)  # Of that, by second refunds under a key.
    paid_another_way_minor = models.BigIntegerField(default=0)
    waived_minor = models.BigIntegerField(default=0)
    recovered_minor = models.BigIntegerField(default=0)
    written_off_minor = models.BigIntegerField(default=0)
    outstanding_minor = models.BigIntegerField(default=0)  # Below zero: overpaid.
    open_since = models.DateTimeField(null=True)  # None while nothing is outstanding.
    needs_opening = models.BooleanField(default=False)  # From 0.1.0, and not in the books yet.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["folded_reference"], name="one_balance_per_reference")
        ]
        indexes = [
            models.Index(fields=["account", "id"], name="balance_by_account"),
            models.Index(
                fields=["open_since", "id"],
                condition=~models.Q(outstanding_minor=0),
                name="balance_open",
            ),
            models.Index(
                fields=["id"], condition=models.Q(needs_opening=True), name="balance_to_open"
            ),
        ]
        triggers = [never_deleted()]

    def __str__(self) -> str:
        return self.reference

    @property
    def figures(self) -> balance.Balance:
        minor = {name: getattr(self, f"{name}_minor") for name in FIGURES}
        return balance.Balance(currency=self.currency, **minor)

    @property
    def owed(self) -> Money:
        return Money(self.owed_minor, self.currency)

    @property
    def paid(self) -> Money:
        return Money(self.paid_minor, self.currency)

    @property
    def outstanding(self) -> Money:
        return Money(self.outstanding_minor, self.currency)


class Adjustment(Record, Amount):
    """Settles part of a balance outside the provider, once a second person confirms it."""

    refund = models.ForeignKey(Refund, models.PROTECT, related_name="adjustments")
    kind = models.TextField()
    method = models.TextField(default="")  # Empty where no money moved.
    external_reference = models.TextField(default="")
    # The outside refund that it applies.
    provider_refund = models.ForeignKey(
        ProviderRefund, models.PROTECT, null=True, related_name="adjustments"
    )
    # The case that it closed, if it was made that way.
    case = models.ForeignKey(Case, models.PROTECT, null=True, db_index=False, related_name="+")
    date = models.DateField()
    note = models.TextField()
    recorded_by = models.ForeignKey(User, models.PROTECT, db_index=False, related_name="+")
    recorded_at = models.DateTimeField()
    confirmed_by = models.ForeignKey(
        User, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    confirmed_at = models.DateTimeField(null=True)
    dismissed_at = models.DateTimeField(null=True)
    undone_minor = models.BigIntegerField(default=0)  # By a refund that came back since.

    class Meta:
        constraints = [
            one_of("kind", AdjustmentKind, name="adjustment_kind"),
            models.CheckConstraint(
                condition=models.Q(amount_minor__gt=0), name="adjustment_positive"
            ),
            models.CheckConstraint(
                condition=~models.Q(confirmed_by=models.F("recorded_by")),
                name="adjustment_needs_a_second_person",
            ),
        ]
        indexes = [
            models.Index(
                fields=["id"],
                condition=models.Q(confirmed_at=None, dismissed_at=None),
                name="adjustment_waiting",
            )
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(
                name="terms_are_fixed",
                exclude=["confirmed_by", "confirmed_at", "dismissed_at", "undone_minor"],
            ),
            pgtrigger.Protect(
                name="answer_is_final",
                operation=pgtrigger.Update,
                condition=pgtrigger.Condition(
                    "coalesce(OLD.confirmed_at, OLD.dismissed_at) IS NOT NULL"
                    " AND (OLD.confirmed_at, OLD.confirmed_by_id, OLD.dismissed_at)"
                    " IS DISTINCT FROM (NEW.confirmed_at, NEW.confirmed_by_id, NEW.dismissed_at)"
                ),
            ),
        ]

    @property
    def is_waiting(self) -> bool:
        return self.confirmed_at is None and self.dismissed_at is None

    @property
    def undone(self) -> Money:
        return Money(self.undone_minor, self.currency)

    @property
    def standing_minor(self) -> int:
        """How much of it the balance counts."""
        return self.amount_minor - self.undone_minor if self.confirmed_at else 0

    @property
    def customer_message(self) -> str:
        """Empty unless all of it stands."""
        stands = self.standing_minor == self.amount_minor
        return adjustments.customer_text(self) if stands else ""
