"""Matches stored rows by the provider's id or our marker, and applies them as evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.db import connection
from django.db.models import Exists, OuterRef, QuerySet

from reconciliation.models.reports import ReportRow, RowOutcome
from reconciliation.reports import differences
from reconciliation.reports.formats import formats_of
from refunds.clients import capabilities_of
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import ObservedRefund, Source, Status
from refunds.models import Account, Case, Payment, ProviderRefund
from refunds.providers.reports import Kind
from refunds.store import evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

PAGE_ROWS = 5_000
COMMIT_ROWS = 250  # Each holds its payment's lock until the commit.
# Past this many open cases, further refunds of payments that the desk never heard of share one.
MAX_OPEN_CASES = 1_000

_STATUSES: dict[str, Status] = {
    Kind.REFUND: Status.SUCCEEDED,
    Kind.RETURN: Status.FAILED,
    Kind.PENDING: Status.PENDING,
    Kind.FAILED: Status.FAILED,
    Kind.NOT_CLEARED: Status.SUCCEEDED,
}
_FAILURES: dict[str, str] = {
    Kind.RETURN: "The settlement report shows that the money came back.",
    Kind.FAILED: "The provider's report shows it as denied.",
}


def waiting_rows(account: str) -> QuerySet[ReportRow]:
    return ReportRow.objects.filter(account=account, outcome=RowOutcome.WAITING)


def match_waiting(account: Account) -> Iterator[int]:
    """Yields how many rows each step dealt with. It may be dropped, or killed, at any point."""
    for page in pages_of(waiting_rows(account.name)):
        left = mark_agreeing(page, account)
        yield len(page) - len(left)
        while left:
            count = len(left)
            left = _set_unknown_payments_aside(account.name, left)
            ids, left = left[:COMMIT_ROWS], left[COMMIT_ROWS:]
            if ids:
                commit(partial(apply_rows, account=account.name, ids=ids))
            if differing := mark_agreeing(ids, account):
                commit(partial(differences.open_cases, account=account.name, ids=differing))
            yield count - len(left)


def review_unmatched(account: Account, rows: QuerySet[ReportRow]) -> None:
    """The desk may have learned more since these rows were matched."""
    rows = rows.filter(account=account, case__isnull=False, outcome=RowOutcome.UNMATCHED)
    for page in pages_of(rows.filter(_is_known())):
        left = ReportRow.objects.filter(pk__in=mark_agreeing(page, account))
        left.filter(provider_refund=None).update(outcome=RowOutcome.WAITING)


def pages_of(rows: QuerySet[ReportRow]) -> Iterator[list[int]]:
    ids = rows.order_by("pk").values_list("pk", flat=True)
    page = [0]
    while page := list(ids.filter(pk__gt=page[-1])[:PAGE_ROWS]):
        yield page


def _is_known() -> Exists:
    known = ProviderRefund.objects.filter(account=OuterRef("account"))
    return Exists(known.filter(provider_id=OuterRef("provider_id")))


def _set_unknown_payments_aside(account: str, ids: list[int]) -> list[int]:
    """Years of history from before the desk must not bury the queue. Gives the other rows."""
    open_cases = Case.objects.filter(
        account=account, kind=CaseKind.UNMATCHED_REPORT_ROW, closed_at=None
    )
    if open_cases[:MAX_OPEN_CASES].count() < MAX_OPEN_CASES:
        return ids
    payments = Payment.objects.filter(account=account, provider_id=OuterRef("payment_reference"))
    rows = ReportRow.objects.filter(~_is_known(), ~Exists(payments), pk__in=ids, marker="")
    unknown = set(rows.values_list("pk", flat=True))
    if unknown:
        commit(partial(differences.share_one_case, account=account, ids=unknown))
    return [pk for pk in ids if pk not in unknown]


def apply_rows(unit: UnitOfWork, *, account: str, ids: Sequence[int]) -> None:
    format_ = formats_of(unit.account(account).provider)[0]
    rows = list(ReportRow.objects.filter(pk__in=ids).order_by("pk"))
    of_rows = {"account": account, "provider_id__in": {row.provider_id for row in rows}}
    stored = differences.lock_provider_refunds(unit, **of_rows)
    known = {name: each for name, each in stored.items() if not each.is_retracted}
    dates: defaultdict[tuple[str, str], list[datetime]] = defaultdict(list)
    history = ReportRow.objects.filter(**of_rows).values_list("provider_id", "kind", "happened_at")
    for provider_id, kind, happened_at in history:
        dates[provider_id, kind].append(happened_at)
    named = {row.payment_reference for row in rows if row.may_be_converted}
    payments = Payment.objects.filter(account=account, provider_id__in=named).exclude(currency="")
    currencies = dict(payments.values_list("provider_id", "currency"))

    def is_evidence(row: ReportRow) -> bool:
        provider_refund = known.get(row.provider_id)
        if row.kind not in _STATUSES or (provider_refund and provider_refund.money != row.money):
            return False
        paid_in = currencies.get(row.payment_reference, row.currency)
        if row.may_be_converted and paid_in != row.currency:  # The customer's amount is unknown.
            return False
        if row.kind == Kind.FAILED:  # Against a success, a lookup decides.
            return not (provider_refund and provider_refund.has_succeeded)
        if row.kind == Kind.RETURN:  # Unless the money has gone out again since.
            paid = _payments(*(dates[row.provider_id, k] for k in (Kind.REFUND, Kind.NOT_CLEARED)))
            return paid <= len(dates[row.provider_id, Kind.RETURN])
        if format_.lists_pending and provider_refund and not provider_refund.overruled:
            return provider_refund.status != Status.PENDING  # Its row may come before it succeeds.
        return True

    def observe(row: ReportRow) -> ObservedRefund:
        provider_refund, debits = known.get(row.provider_id), dates[row.provider_id, Kind.REFUND]
        is_first = _is_first_debit(row, provider_refund, debits, format_.booking_lag)
        return _observed_refund(row, provider_refund, is_first_debit=is_first)

    # Returns go second, so that the journal shows the money leaving and then coming back.
    for returns in (False, True):
        part = [row for row in rows if (row.kind in _FAILURES) == returns and is_evidence(row)]
        observed = [observe(row) for row in part]
        taken = evidence.take(unit, account, observed, evidence.Origin(Source.REPORT, unit.now))
        for row, record in zip(part, taken, strict=True):
            if record and record.refund_id is None and row.provider_id not in known:
                differences.open_unmatched(unit, row, record)


def _payments(debits: list[datetime], not_cleared: list[datetime]) -> int:
    """A debit that follows a 'not_cleared' credit pays nobody again."""
    taken_again = sum(any(credit <= debit for credit in not_cleared) for debit in debits)
    return len(debits) - min(taken_again, len(not_cleared))


def _is_first_debit(
    row: ReportRow, known: ProviderRefund | None, debits: list[datetime], lag: timedelta
) -> bool:
    """No debit comes before it, and it is soon enough to be the first try's and not a repair's."""
    is_soon = known is None or row.happened_at <= known.created_at + lag
    return row.kind == Kind.REFUND and is_soon and row.happened_at <= min(debits)


def _observed_refund(
    row: ReportRow, provider_refund: ProviderRefund | None, *, is_first_debit: bool
) -> ObservedRefund:
    return ObservedRefund(
        id=row.provider_id,
        payment_id=provider_refund.other_payment if provider_refund else row.payment_reference,
        marker=row.marker,
        money=row.money,
        status=_STATUSES[row.kind],
        provider_status=row.label,
        failure=_FAILURES.get(row.kind, ""),
        created_at=row.happened_at,
        changed_at=row.happened_at,
        is_first_debit=is_first_debit,
    )


# When a row and the desk agree. It is SQL, so that rows which tell nothing new cost little.

# The desk knows this refund from somewhere other than a report, or it is one of the desk's own.
_IS_ACCOUNTED_FOR = """
CASE WHEN known.refund_id IS NULL THEN known.is_swept OR NOT EXISTS (
    SELECT FROM refunds_case c
    WHERE c.provider_refund_id = known.id AND c.kind = 'unmatched_report_row'
        AND (c.closed_at IS NULL OR c.closed_by_id IS NOT NULL)
) ELSE (
    SELECT (ours.amount_minor, ours.currency) = (known.amount_minor, known.currency)
    FROM refunds_refund ours WHERE ours.id = known.refund_id
) END"""

# How often the reports show this refund's money going out, less how often they show it back.
# A debit that follows a 'not_cleared' credit pays nobody again.
_TIMES_PAID = """(
    SELECT count(*) FILTER (WHERE kind = 'refund') - count(*) FILTER (WHERE kind = 'return')
        - least(count(*) FILTER (WHERE kind = 'not_cleared'), count(*) FILTER (
            WHERE kind = 'refund' AND EXISTS (
                SELECT FROM reconciliation_reportrow credit
                WHERE credit.provider_id = r.provider_id AND credit.account_id = r.account_id
                    AND credit.kind = 'not_cleared' AND credit.happened_at <= other.happened_at
            )
        ))
    FROM reconciliation_reportrow other
    WHERE other.provider_id = r.provider_id AND other.account_id = r.account_id
)"""

_IS_FIRST_DEBIT = """
r.kind = 'refund' AND r.happened_at <= known.created_at + %(booking_lag)s AND NOT EXISTS (
    SELECT FROM reconciliation_reportrow earlier
    WHERE earlier.provider_id = r.provider_id AND earlier.account_id = r.account_id
        AND earlier.kind = 'refund' AND earlier.happened_at < r.happened_at
)"""

# A failure that the provider can repair goes by dates, as in `domain.repairs`.
_IS_REPAIRABLE = "known.status = 'failed' AND known.provider_status = ANY(%(repairable)s::text[])"
_SETTLES_A_FAILURE = f"""
{_IS_REPAIRABLE} AND CASE
    WHEN {_IS_FIRST_DEBIT} THEN false
    WHEN r.kind IN ('refund', 'not_cleared') THEN r.happened_at > known.changed_at AND NOT EXISTS (
        SELECT FROM reconciliation_reportrow back
        WHERE back.provider_id = r.provider_id AND back.account_id = r.account_id
            AND back.kind = 'return' AND back.happened_at >= r.happened_at
    )
    ELSE r.kind = 'return' AND r.label <> ALL(%(repairable)s::text[])
END"""
_WAS_REPAIRED = "r.label = ANY(%(repairable)s::text[]) AND r.happened_at < known.last_success_at"

_HAS_THAT_STATUS = f"""
NOT ({_SETTLES_A_FAILURE}) AND CASE r.kind
    WHEN 'pending' THEN true
    WHEN 'refund' THEN CASE
        WHEN known.has_succeeded OR ({_IS_REPAIRABLE}) THEN {_TIMES_PAID} <= 1
        WHEN known.status = 'pending' THEN %(lists_pending)s
        ELSE {_TIMES_PAID} <= 0
    END
    WHEN 'return' THEN CASE
        WHEN known.status = 'succeeded' THEN {_TIMES_PAID} > 0 OR ({_WAS_REPAIRED})
        ELSE known.has_succeeded OR (known.status = 'failed' AND NOT EXISTS (
            SELECT FROM refunds_providerrefund twin
            WHERE twin.refund_id = known.refund_id AND twin.status = 'succeeded'
        ))
    END
    WHEN 'not_cleared' THEN known.has_succeeded
    WHEN 'failed' THEN known.status = 'failed'
    WHEN 'credit' THEN known.status = 'failed'
    ELSE false
END"""

# Subqueries, where a join would let the planner read every provider refund for each page of rows.
_PROVIDER_REFUND = """
FROM refunds_providerrefund known
WHERE known.provider_id = r.provider_id AND known.account_id = r.account_id"""

_MARK = f"""
UPDATE reconciliation_reportrow r SET outcome = 'matched', case_id = NULL,
    provider_refund_id = (SELECT known.id {_PROVIDER_REFUND}),
    kind = CASE r.kind WHEN 'credit' THEN 'return' ELSE r.kind END
WHERE r.id = ANY(%(ids)s::bigint[]) AND (
    SELECT (known.amount_minor, known.currency) = (r.amount_minor, r.currency)
        AND known.other_payment = '' AND NOT known.by_finding AND NOT known.overruled
        AND (r.marker = '' OR known.marker <> '')
        AND {_IS_ACCOUNTED_FOR} AND {_HAS_THAT_STATUS}
    {_PROVIDER_REFUND}
)
RETURNING r.id"""

_TAKE_OTHER_SCALE = f"""
UPDATE reconciliation_reportrow r SET amount_minor = other_scale_minor
WHERE r.id = ANY(%(ids)s::bigint[]) AND r.other_scale_minor IS NOT NULL
    AND r.other_scale_minor = coalesce(
        (SELECT known.amount_minor {_PROVIDER_REFUND}),
        (SELECT amount_minor FROM refunds_refund WHERE key = r.marker)
    )"""

# An amount that the provider has converted cannot be compared, so the row goes by its ids alone.
_TAKE_CUSTOMERS_AMOUNT = f"""
UPDATE reconciliation_reportrow stored SET amount_minor = theirs.amount_minor,
    currency = theirs.currency
FROM reconciliation_reportrow r, LATERAL (
    SELECT known.amount_minor, known.currency, 1 AS rank {_PROVIDER_REFUND}
    UNION ALL SELECT amount_minor, currency, 2 FROM refunds_refund WHERE key = r.marker
    ORDER BY rank LIMIT 1
) theirs
WHERE r.id = ANY(%(ids)s::bigint[]) AND r.may_be_converted AND r.currency <> theirs.currency
    AND stored.id = r.id"""


def mark_agreeing(ids: Sequence[int], account: Account) -> list[int]:
    """Mark as matched those of these rows that agree with the desk, and give the others."""
    if not ids:
        return []
    values: dict[str, Any] = {
        "ids": list(ids),
        "lists_pending": formats_of(account.provider)[0].lists_pending,
        "booking_lag": formats_of(account.provider)[0].booking_lag,
        "repairable": list(capabilities_of(account.provider).repairable_failures),
    }
    with connection.cursor() as cursor:
        cursor.execute(_TAKE_OTHER_SCALE, values)
        cursor.execute(_TAKE_CUSTOMERS_AMOUNT, values)
        cursor.execute(_MARK, values)
        matched = {pk for (pk,) in cursor.fetchall()}
    return [pk for pk in ids if pk not in matched]
