"""Books the fees and exchange that `domain.costs` finds in an account's matched report rows."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import partial
from typing import Any

from django.db import connection
from more_itertools import chunked

from reconciliation.models.reports import Report, ReportRow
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
COUNTED = """
SELECT r.* FROM reconciliation_reportrow r
JOIN refunds_providerrefund pr ON pr.id = r.provider_refund_id
JOIN refunds_account a ON a.name = r.account_id
WHERE r.outcome = 'matched' AND r.kind IN ('refund', 'return', 'not_cleared')
    AND (pr.refund_id IS NOT NULL OR pr.created_at >= a.created_at OR EXISTS (
        SELECT FROM refunds_journalentry WHERE provider_refund_id = pr.id AND kind = 'refund'))"""

# Without Adyen's Booking Date a refund's rows all bear one time, and only the batch orders them.
IN_ORDER = "r.happened_at, length(r.payout), r.payout, r.id"

# The refunds to ask the rule about: a row shows more than the amount, or a cost has been booked.
# PostgreSQL expects few rows to pass "= 1", and so looks them up instead of joining whole tables.
_MAY_HAVE_COSTS = f"""
SELECT provider_id FROM ({COUNTED}) r
WHERE account_id = %(account)s AND provider_id IN ({{wanted}}) AND (
    kind = 'not_cleared' OR fee_minor <> 0 OR settled_currency NOT IN ('', currency)
    OR settled_minor <> amount_minor * CASE kind WHEN 'refund' THEN 1 ELSE -1 END)::int = 1
UNION SELECT provider_id FROM refunds_providerrefund
WHERE account_id = %(account)s AND provider_id IN ({{wanted}}) AND id IN (
    SELECT provider_refund_id FROM refunds_journalentry WHERE kind = ANY(%(kinds)s))"""

# A line that repeats an earlier one changes nothing when it is imported.
_OF_REPORT = """
SELECT stored.provider_id
FROM reconciliation_reportline line JOIN reconciliation_reportrow stored ON stored.id = line.row_id
WHERE line.report_id = %(report)s AND (line.repeats IS NULL OR %(is_withdrawn)s)"""


def book_costs(account: str, provider_ids: Collection[str]) -> None:
    """The caller has the account's turn. A repeat books nothing."""
    if provider_ids:
        _book_wanted(account, "SELECT unnest(%(ids)s::text[])", ids=list(provider_ids))


def book_costs_of(report: Report) -> None:
    """Likewise, for the refunds that its import or its withdrawal may have changed."""
    is_withdrawn = report.withdrawn_at is not None
    _book_wanted(report.account_id, _OF_REPORT, report=report.pk, is_withdrawn=is_withdrawn)


def _book_wanted(account: str, wanted: str, **values: Any) -> None:
    values |= {"account": account, "kinds": list(costs.LEDGERS)}
    with connection.cursor() as cursor:
        cursor.execute(_MAY_HAVE_COSTS.format(wanted=wanted), values)
        found = sorted(provider_id for (provider_id,) in cursor.fetchall())
    for page in chunked(found, matching.COMMIT_ROWS):
        commit(partial(_book, account=account, provider_ids=page))


def _book(unit: UnitOfWork, *, account: str, provider_ids: list[str]) -> None:
    locked = differences.lock_provider_refunds(unit, account=account, provider_id__in=provider_ids)
    known = {locked[name].pk: locked[name] for name in provider_ids if name in locked}
    movements = defaultdict(list)
    query = f"{COUNTED} AND r.account_id = %s AND r.provider_id = ANY(%s) ORDER BY {IN_ORDER}"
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
