"""Fetches settlement data, and imports it as an upload is. The caller has the account's turn."""

import math
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from django.db.models import Exists, Min, OuterRef, QuerySet

from reconciliation.models import Report, ReportFetch, ReportRow
from reconciliation.reports import importing
from reconciliation.reports.queries import FETCHED_PERIOD
from reconciliation.reports.staging import NoRows
from refunds import clients, clock, configuration
from refunds.domain.cases import CaseKind
from refunds.domain.errors import Conflict, DeskError, InvalidInput
from refunds.domain.evidence import AccountFault, FailedLookup
from refunds.models import Account
from refunds.providers.fetching import FetchedReport
from refunds.providers.registry import adapter_class
from refunds.providers.reports import Kind
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.journal import books_begin
from refunds.store.unit_of_work import UnitOfWork

SPAN = timedelta(days=7)  # Of one report, so that a long backlog is fetched in steps.
OVERLAP = timedelta(hours=1)  # A row can be listed a little after the time that it bears.
PENDING_FOR = timedelta(days=21)  # A pending row is read again for this long.
RETRY = timedelta(hours=1)
RETRY_IF_REFUSED = timedelta(hours=6)  # Stripe rations reads, also those that it refuses.
FAILURES_BEFORE_A_CASE = 3
GAPS_WITHIN = 30  # Files. A batch that is missing after one of the newest is asked for.


class FetchFailed(Conflict):
    def __init__(self, message: str, *, is_refusal: bool = False) -> None:
        super().__init__("not_fetched", message)
        self.is_refusal = is_refusal


def announce(account: str, file_name: str) -> None:
    _, is_new = ReportFetch.objects.get_or_create(account_id=account, file_name=file_name)
    daily = ReportFetch.objects.filter(account=account, file_name="", failures=0)
    if is_new:
        daily.update(retry_at=None)


def accounts_due() -> list[str]:
    """Those with an announced file, or a day that has ended since their last fetch."""
    now, configured = clock.now(), configuration.current().accounts
    names = [
        name
        for name, settings in configured.items()
        if settings.fetch_reports and adapter_class(settings.provider).reports_need
    ]
    states = ReportFetch.objects.filter(account=OuterRef("pk"), file_name="")
    today = clock.start_of(clock.local_date(now))
    # A time beyond the longest wait was set by a clock that ran ahead.
    resting = states.filter(retry_at__gt=now, retry_at__lte=now + RETRY_IF_REFUSED)
    accounts = Account.objects.filter(~Exists(resting), pk__in=names, merchant_problem="").annotate(
        is_current=Exists(states.filter(fetched_to__range=(today, now))),
        has_files=Exists(_announced().filter(account=OuterRef("pk"))),
    )
    return [
        each.name
        for each in accounts
        if each.has_files or not (each.is_current or each.created_at >= today)
    ]


def fetch_reports(
    name: str, *, since: datetime | None = None, deadline: float = math.inf
) -> list[Report]:
    """Raises FetchFailed, once it has noted the failure. What came before it stays imported."""
    adapter, account = clients.adapter_for(name), Account.objects.get(pk=name)
    if not adapter.reports_need:
        message = f"The desk fetches no settlement data from {adapter.capabilities.label}."
        raise InvalidInput("no_reports", message, field="account")
    if account.merchant_problem:
        raise Conflict("not_fetched", account.merchant_problem)
    if since and not clock.now() - importing.OLDEST_DAY <= since <= clock.now():
        message = "The first day must not be in the future, or over ten years ago."
        raise InvalidInput("invalid", message, field="since")
    state, _ = ReportFetch.objects.get_or_create(account=account, file_name="")
    # Saved first, so that a fetch which kills its worker is not repeated at once.
    state.retry_at = clock.now() + RETRY
    state.save()
    walk = _files if adapter.announces_reports else _periods
    reports = []
    try:
        for report in walk(account, state, since):
            reports.append(report)
            if time.monotonic() > deadline:
                state.retry_at = None
                break
    except FetchFailed as failure:
        commit(partial(_note_failure, state=state, failure=failure))
        raise
    else:
        commit(lambda unit: _note_success(unit, state))
    finally:
        if reports:
            importing.finish(name, deadline=deadline)
    return list(Report.objects.filter(pk__in=[each.pk for each in reports]).order_by("pk"))


def _periods(account: Account, state: ReportFetch, since: datetime | None) -> Iterator[Report]:
    adapter, now = clients.adapter_for(account.name, for_sweep=True), clock.now()
    earliest = min(books_begin(account), since or now)
    reached = state.fetched_to
    if reached is None or reached > now:
        closed = account.closed_through
        reached = clock.start_of(closed + timedelta(days=1)) if closed else books_begin(account)
    start = since or max(earliest, min(reached - OVERLAP, _oldest_pending(account) or now))
    end, has_begun = min((since or reached) + SPAN, now), False
    while fetched := _got(account, adapter.fetch_period(since=start, until=end, earliest=earliest)):
        first, last = fetched.period or (start, end)
        if has_begun and last <= start:  # The provider's data ends here.
            return
        days = f"{clock.local_date(first)} to {clock.local_date(last)}"
        report = _store(account, f"{FETCHED_PERIOD}{days}.csv", fetched)
        if start <= reached <= last:  # A later `since` must not make the daily fetch skip days.
            state.fetched_to = reached = last
            state.save()
        yield report
        if now - last < timedelta(seconds=1):
            return
        start, end, has_begun = last, min(last + SPAN, now), True


def _oldest_pending(account: Account) -> datetime | None:
    """A pending row becomes the final one in place, under its first date."""
    rows = ReportRow.objects.filter(account=account)
    final = rows.filter(provider_id=OuterRef("provider_id")).exclude(kind=Kind.PENDING)
    recent = rows.filter(kind=Kind.PENDING, happened_at__gte=clock.now() - PENDING_FOR)
    oldest: datetime | None = recent.filter(~Exists(final)).aggregate(at=Min("happened_at"))["at"]
    return oldest


def _announced() -> QuerySet[ReportFetch]:
    return ReportFetch.objects.filter(fetched_to=None).exclude(file_name="")


def _files(account: Account, state: ReportFetch, since: datetime | None) -> Iterator[Report]:
    """Announced files, then those whose announcement was lost. A bad one holds up no other."""
    adapter = clients.adapter_for(account.name, for_sweep=True)
    files = ReportFetch.objects.filter(account=account).exclude(file_name="")
    known = list(files.order_by("pk").values_list("file_name", flat=True))
    announced = list(_announced().filter(account=account).values_list("file_name", flat=True))
    if since:  # Only when a person asks, since a person withdrew them.
        standing = account.reports.filter(withdrawn_at=None).values("file_name")
        withdrawn = account.reports.filter(ends_at__gte=since).exclude(file_name__in=standing)
        again = files.filter(file_name__in=withdrawn.values("file_name"))
        announced += again.values_list("file_name", flat=True)
    wanted = [(name, 0) for name in sorted(announced, key=known.index)]
    for step in (1, -1) if since else (1,):
        wanted += [(adapter.file_beside(name, step), step) for name in known[-GAPS_WITHIN:]]
    tried, problem = {"", *known} - {*announced}, None
    for name, step in wanted:  # It grows as files are found.
        if name in tried:
            continue
        tried.add(name)
        try:
            fetched = _got(account, adapter.fetch_file(name))
            if fetched is None and step:
                continue
            if fetched is None:
                raise FetchFailed(f"The provider announced {name}, but does not have it.")
            report = _store(account, name, fetched)
        except NoRows:  # A batch in which nothing moved.
            report = None
        except FetchFailed as failure:
            if failure.is_refusal:
                raise
            problem = problem or failure
            continue
        files.update_or_create(
            account=account, file_name=name, defaults={"fetched_to": clock.now()}
        )
        starts_at = report.starts_at if report else None
        if step > 0 or (step and since and (starts_at is None or starts_at > since)):
            wanted.append((adapter.file_beside(name, step), step))
        if report:
            yield report
    if problem:
        raise problem
    state.fetched_to = clock.now()


def _got(account: Account, answer: FetchedReport | FailedLookup | None) -> FetchedReport | None:
    if not isinstance(answer, FailedLookup):
        return answer
    if answer.fault == AccountFault.CREDENTIALS:
        need = adapter_class(account.provider).reports_need
        raise FetchFailed(
            f"The credentials may not read settlement data. That takes {need}. "
            f"Or set fetch_reports = false, and upload reports. {answer.detail}",
            is_refusal=True,
        )
    raise FetchFailed(f"Settlement data could not be fetched. {answer.detail}")


def _store(account: Account, file_name: str, fetched: FetchedReport) -> Report:
    report = importing.new_report(account=account.name, file_name=file_name, actor=None, days=None)
    if fetched.period:
        report.starts_at, report.ends_at = fetched.period
    with tempfile.NamedTemporaryFile() as file:
        file.write(fetched.content)
        file.flush()
        try:
            importing.take_in(report, Path(file.name), lambda report: None)
        except NoRows:
            raise
        except DeskError as refusal:
            raise FetchFailed(f"{file_name} could not be imported. {refusal.message}") from None
    return report


def _note_failure(unit: UnitOfWork, state: ReportFetch, failure: FetchFailed) -> None:
    """One case for a run of failures, even if people close it."""
    state.failures += 1
    state.retry_at = unit.now + (RETRY_IF_REFUSED if failure.is_refusal else RETRY)
    if not state.has_case and (failure.is_refusal or state.failures >= FAILURES_BEFORE_A_CASE):
        state.has_case, account = True, state.account_id
        kind = CaseKind.REPORT_FETCH
        cases.open_once(unit, kind, f"account:{account}", summary=failure.message, account=account)
    state.save()


def _note_success(unit: UnitOfWork, state: ReportFetch) -> None:
    subject = f"account:{state.account_id}"
    cases.end_if_open(unit, CaseKind.REPORT_FETCH, subject, why="A later fetch worked.")
    state.failures, state.has_case = 0, False
    if _announced().filter(account=state.account_id).exists():  # It came during this fetch.
        state.retry_at = None
    state.save()
