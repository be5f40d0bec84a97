import pgtrigger
from django.db import models

from refunds.domain.journal import EntryKind as EntryKind
from refunds.models.account import Account
from refunds.models.balance import Adjustment
from refunds.models.base import Amount, Record, append_only, never_deleted, one_of
from refunds.models.evidence import Observation
from refunds.models.payment import ProviderRefund
from refunds.models.refund import Refund


class JournalEntry(Record, Amount):
    kind = models.TextField()
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    # None: a provider refund that the desk did not ask for.
    refund = models.ForeignKey(Refund, models.PROTECT, null=True, related_name="journal_entries")
    provider_refund = models.ForeignKey(
        ProviderRefund, models.PROTECT, null=True, related_name="journal_entries"
    )
    observation = models.ForeignKey(
        Observation, models.PROTECT, null=True, db_index=False, related_name="+"
    )
    adjustment = models.ForeignKey(
        Adjustment, models.PROTECT, null=True, db_index=False, related_name="journal_entries"
    )
    debit_account = models.TextField()
    credit_account = models.TextField()
    # What each account stood for, since the config can rename them. Empty in entries of 0.1.0.
    debit_ledger = models.TextField(default="", db_default="")
    credit_ledger = models.TextField(default="", db_default="")
    happened_on = models.DateField()  # The provider's date, in the desk's time zone.
    posted_on = models.DateField()  # Later than that where its month was already closed.
    created_at = models.DateTimeField()

    class Meta:
        constraints = [one_of("kind", EntryKind, name="journal_kind")]
        indexes = [
            models.Index(fields=["account", "posted_on"], name="journal_by_date"),
            models.Index(fields=["posted_on", "id"], name="journal_in_order"),
            models.Index(
                fields=["refund"],
                condition=models.Q(kind__in=["fee", "exchange"]),
                name="journal_costs",
            ),
        ]
        triggers = [append_only()]


class LedgerPosting(Record):
    """A journal entry's copy for an outside ledger, queued in the entry's own commit."""

    entry = models.OneToOneField(JournalEntry, models.PROTECT, related_name="posting")
    ledger_account = models.ForeignKey(Account, models.PROTECT, db_index=False, related_name="+")
    subject = models.TextField(db_index=True)  # One refund's postings go in order.
    key = models.TextField(unique=True)
    facts = models.JSONField()
    posted = models.DateTimeField()

    # Its type and parameters. Fixed before a call, and dropped only when the ledger refuses them.
    content = models.JSONField(default=dict)
    next_try_at = models.DateTimeField(null=True)  # None once the ledger has it.
    failures = models.IntegerField(default=0)
    problem = models.TextField(default="")
    ledger_entry_id = models.TextField(default="")

    class Meta:
        indexes = [
            models.Index(
                fields=["next_try_at"],
                condition=models.Q(next_try_at__isnull=False),
                name="posting_due",
            )
        ]
        triggers = [
            never_deleted(),
            pgtrigger.ReadOnly(name="key_is_fixed", fields=["entry", "key", "facts", "posted"]),
        ]
