"""What the journal says, in the shapes that tests compare."""

from collections import Counter

from refunds.domain.journal import AT_PROVIDER
from refunds.models import JournalEntry


def movements():
    """The entries for money that left through the provider, or came back."""
    return JournalEntry.objects.filter(kind__in=AT_PROVIDER)


def ledger():
    """Each account of the books that is not at zero. A debit balance is positive."""
    sums = Counter()
    for entry in JournalEntry.objects.all():
        sums[entry.debit_account] += entry.amount_minor
        sums[entry.credit_account] -= entry.amount_minor
    return {name: minor for name, minor in sums.items() if minor}
