"""Books the fees and exchange that `domain.costs` finds in an account's matched report rows."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial

from django.db import connection
from more_itertools import chunked

from reconciliation.models.reports import ReportRow
from reconciliation.reports import differences, matching
from refunds import clock
from refunds.domain import costs
from refunds.domain.costs import Cost, Movement
from refunds.domain.journal import Entry, EntryKind, Ledger
from refunds.domain.money import Money
from refunds.models import JournalEntry, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store.commit import commit
from refunds.store.journal import add_entry
from refunds.store.unit_of_work import UnitOfWork

# Rows that agree with the desk, unless they are of an outside refund that the books leave out.
_COUNTED = """
SELECT r.* FROM reconciliation_reportrow r
JOIN refunds_providerrefund pr ON pr.id = r.provider_refund_id
JOIN refunds_account a ON a.name = r.account_id
WHERE r.outcome = 'matched' AND r.kind IN ('refund', 'return', 'not_cleared')
    AND (pr.refund_id IS NOT NULL OR pr.created_at >= a.created_at OR EXISTS (
        SELECT FROM refunds_journalentry WHERE provider_refund_id = pr.id AND kind = 'refund'))"""

# Without Adyen's Booking Date a refund's rows all bear one time, and only the batch orders them.
_IN_ORDER = "r.happened_at, length(r.payout), r.payout, r.id"

# What is still not cleared: the credits that no later debit has taken back.
UNCLEARED = f"""
SELECT account_id, provider_id, currency, least(min(since), 0) AS minor FROM (
    SELECT r.account_id, r.provider_id, r.currency,
        sum(r.amount_minor * CASE r.kind WHEN 'refund' THEN 1 ELSE -1 END) OVER (
            PARTITION BY r.account_id, r.provider_id ORDER BY {_IN_ORDER}
            ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING) AS since
    FROM ({_COUNTED}) r WHERE r.kind <> 'return' AND r.provider_id IN (
        SELECT provider_id FROM reconciliation_reportrow WHERE kind = 'not_cleared')
) sums GROUP BY account_id, provider_id, currency"""

# The rule again, in SQL: what the rows call for, less what is booked. It adds up to nothing where
# the books are right, so it finds the few refunds that need entries, and `verify` checks by it.
UNBOOKED = f"""
SELECT r.account_id, r.provider_id, r.happened_at, NULL::date AS happened_on, part.*
FROM ({_COUNTED}) r,
LATERAL (SELECT r.amount_minor * CASE r.kind WHEN 'refund' THEN 1 ELSE -1 END AS paid) p,
LATERAL (SELECT coalesce(nullif(r.fee_currency, ''), r.settled_currency) AS currency, coalesce(
    r.fee_minor, (r.settled_currency = r.currency)::int * (r.settled_minor - paid)) AS minor) fee,
LATERAL (VALUES
    ('fee', fee.currency, fee.minor), ('exchange', fee.currency, -fee.minor),
    ('exchange', r.settled_currency, r.settled_minor), ('exchange', r.currency, -paid)
) part (kind, currency, minor)
WHERE (r.settled_minor, r.settled_currency, fee.minor) <> (paid, r.currency, 0)
    AND r.settled_minor IS NOT NULL
UNION ALL SELECT j.account_id, pr.provider_id, NULL, j.happened_on, j.kind, j.currency,
    j.amount_minor * CASE j.credit_ledger WHEN 'clearing' THEN -1 ELSE 1 END
FROM refunds_journalentry j JOIN refunds_providerrefund pr ON pr.id = j.provider_refund_id
WHERE j.kind IN ('fee', 'exchange', 'not_cleared')"""

_WANTED = "account_id = %(account)s AND (%(ids)s::text[] IS NULL OR provider_id = ANY(%(ids)s))"
_BEHIND = f"""
SELECT provider_id FROM ({UNBOOKED}) parts WHERE {_WANTED}
GROUP BY provider_id, kind, currency,
    coalesce(happened_on, (happened_at AT TIME ZONE %(zone)s)::date)
HAVING sum(minor) <> 0
UNION SELECT provider_id FROM reconciliation_reportrow WHERE {_WANTED} AND kind = 'not_cleared'"""


def book_costs(account: str, provider_ids: Collection[str] | None = None) -> None:
    """For these refunds, or all. The caller has the account's turn. A repeat books nothing."""
    ids = None if provider_ids is None else list(provider_ids)
    with connection.cursor() as cursor:
        cursor.execute(_BEHIND, {"account": account, "ids": ids, "zone": str(clock.zone())})
        behind = sorted(provider_id for (provider_id,) in cursor.fetchall())
    for page in chunked(behind, matching.COMMIT_ROWS):
        commit(partial(_book, account=account, provider_ids=page))


def _book(unit: UnitOfWork, *, account: str, provider_ids: list[str]) -> None:
    locked = differences.lock_provider_refunds(unit, account=account, provider_id__in=provider_ids)
    known = {locked[name].pk: locked[name] for name in provider_ids if name in locked}
    movements = defaultdict(list)
    query = f"{_COUNTED} AND r.account_id = %s AND r.provider_id = ANY(%s) ORDER BY {_IN_ORDER}"
    for row in ReportRow.objects.raw(query, [account, provider_ids]):
        movements[row.provider_refund_id].append(_movement(row))
    booked: dict[object, Counter[Cost]] = defaultdict(Counter)
    for entry in JournalEntry.objects.filter(provider_refund__in=known, kind__in=costs.LEDGERS):
        cost = Cost(entry.happened_on, EntryKind(entry.kind), entry.currency)
        sign = 1 if entry.credit_ledger == Ledger.CLEARING else -1
        booked[entry.provider_refund_id][cost] += sign * entry.amount_minor
    for pk, provider_refund in known.items():
        for cost, minor in costs.still_to_book(costs.costs_of(movements[pk]), booked[pk]).items():
            _post(unit, provider_refund, cost, minor)


def _movement(row: ReportRow) -> Movement:
    settled, fee = row.settled_minor, row.fee_minor
    return Movement(
        day=clock.local_date(row.happened_at),
        money=Money(row.amount_minor * (1 if row.kind == Kind.REFUND else -1), row.currency),
        settled=None if settled is None else Money(settled, row.settled_currency),
        fee=None if fee is None else Money(fee, row.fee_currency),
        is_not_cleared=row.kind == Kind.NOT_CLEARED,
    )


def _post(unit: UnitOfWork, row: ProviderRefund, cost: Cost, minor: int) -> None:
    add_entry(
        unit,
        Entry(cost.kind, *costs.debit_and_credit(cost.kind, minor), abs(minor)),
        account=row.account_id,
        currency=cost.currency,
        happened_on=cost.day,
        refund_id=row.refund_id,
        provider_refund_id=row.pk,
    )
