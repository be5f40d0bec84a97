"""The background jobs of this app."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from django.db.models import QuerySet

from reconciliation import due_times, posting, processing
from reconciliation.alerts import announcing, channels
from reconciliation.close import closing
from reconciliation.inbound import provider_events
from reconciliation.models.reports import Report, ReportRow, ReportState
from reconciliation.reports import costs, differences, fetching, importing, missing
from reconciliation.reports.formats import providers_with_reports
from reconciliation.sums import stored
from reconciliation.verify import cost_check
from refunds import configuration
from refunds.domain.cases import CaseKind
from refunds.jobs import TIME_BOX, Job
from refunds.models import Account, Case

_REPORT_CASES = (CaseKind.UNMATCHED_REPORT_ROW, CaseKind.MISSING_FROM_REPORT, CaseKind.MISMATCH)


def send_alerts() -> None:
    announcing.announce()
    announcing.forget_decided()


def import_waiting() -> None:
    """Imports uploaded reports, and finishes imports that were interrupted."""
    deadline = time.monotonic() + TIME_BOX.total_seconds()
    for account in _turns(Account.objects.filter(pk__in=_unfinished().values("account"))):
        importing.take_in_next(account.name)
        importing.finish(account.name, deadline=deadline)
        if time.monotonic() > deadline:
            return


def fetch_due(name: str) -> None:
    deadline = time.monotonic() + TIME_BOX.total_seconds()
    for account in _turns(Account.objects.filter(pk=name)):
        with suppress(fetching.FetchFailed):  # It is tried again, and has a case if it lasts.
            fetching.fetch_reports(account.name, deadline=deadline)


def end_agreed_cases() -> None:
    for account in _turns(_settled_accounts().filter(pk__in=_open_cases().values("account"))):
        shared = f"{differences.SHARED_SUBJECT}{account.name}"
        own_cases = _open_cases().filter(account=account).exclude(subject=shared)
        importing.settle_cases(account, ReportRow.objects.filter(case__in=own_cases))


def review_everything() -> None:
    for account in _turns(_settled_accounts()):
        importing.settle_cases(account, ReportRow.objects.all())
        costs.book_costs(account.name, cost_check.refunds_with_gaps(account.name))
        missing.open_missing(account)


def _turns(accounts: QuerySet[Account]) -> Iterator[Account]:
    accounts = accounts.filter(provider__in=providers_with_reports())
    for account in accounts.order_by("?"):  # No account's long import always goes first.
        with importing.turn_at(account.name, wait=False) as is_ours:
            if is_ours:
                yield account


def _unfinished() -> QuerySet[Report]:
    return Report.objects.filter(finished_at=None)


def _settled_accounts() -> QuerySet[Account]:
    imported = Report.objects.filter(state=ReportState.IMPORTED)
    accounts = Account.objects.filter(pk__in=imported.values("account"))
    return accounts.exclude(pk__in=_unfinished().values("account"))


def _open_cases() -> QuerySet[Case]:
    return Case.objects.filter(closed_at=None, kind__in=_REPORT_CASES)


JOBS = [
    Job(
        "listen:",
        partial(processing.drain, time_box=TIME_BOX),
        parts=lambda: configuration.current().accounts,
        signs=lambda now: [processing.maybe_with_work(now)],
        has_work=processing.accounts_with_work,
        check_seconds=1,
    ),
    Job(
        "post_to_ledger",
        partial(posting.post_due, time_box=TIME_BOX),
        signs=lambda now: [posting.due(now)],
    ),
    Job("alerts", send_alerts, has_work=lambda: bool(channels.configured()), check_seconds=15),
    Job(
        "fetch_reports:",
        fetch_due,
        parts=lambda: configuration.current().accounts,
        has_work=fetching.accounts_due,
        check_seconds=10,
    ),
    Job("import_reports", import_waiting, signs=lambda _: [_unfinished()]),
    Job(
        "end_report_cases",
        end_agreed_cases,
        signs=lambda _: [_open_cases()],
        check_seconds=10,
    ),
    # Not left to a schedule, which the same clock step can strand.
    Job("bring_forward", due_times.bring_forward, has_work=lambda: True, check_seconds=30),
    Job("store_sums", partial(stored.refresh, time_box=TIME_BOX)),
    Job("keep_large_months", closing.keep_large_months, minutes=10),
    Job("review_reports", review_everything, minutes=60),
    Job("forget_notices", provider_events.forget_old, minutes=60),
]
