"""Matches stored rows by the provider's id or our marker, and applies them as evidence."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db.models import Exists, OuterRef, QuerySet

from reconciliation.models.reports import ReportRow, RowOutcome
from reconciliation.reports import differences
from reconciliation.reports.agreement import mark_agreeing
from reconciliation.reports.formats import formats_of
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
        left = mark_agreeing(_set_unknown_payments_aside(account.name, page), account)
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


def review_unmatched(account: Account, rows: QuerySet[ReportRow]) -> set[str]:
    """The desk may have learned more since. Gives the refunds of the rows that this changes."""
    changed: set[str] = set()
    rows = rows.filter(account=account, case__isnull=False, outcome=RowOutcome.UNMATCHED)
    for page in pages_of(rows.filter(_is_known())):
        left = ReportRow.objects.filter(pk__in=mark_agreeing(page, account))
        left.filter(provider_refund=None).update(outcome=RowOutcome.WAITING)
        moved_on = ReportRow.objects.filter(pk__in=page).exclude(outcome=RowOutcome.UNMATCHED)
        changed.update(moved_on.values_list("provider_id", flat=True))
    return changed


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
    rows = waiting_rows(account).filter(pk__range=(ids[0], ids[-1]))  # Quicker than their list.
    unknown = rows.filter(~_is_known(), ~Exists(payments), marker="")
    if not unknown.exists():
        return ids
    commit(partial(differences.share_one_case, account=account, rows=unknown))
    return list(rows.order_by("pk").values_list("pk", flat=True))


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
