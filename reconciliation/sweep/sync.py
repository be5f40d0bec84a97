"""Reads an account's history in one go, and says what in it needs attention."""

import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from reconciliation.inbound import provider_events
from reconciliation.models import StoredNotice, Sweep
from reconciliation.sweep import pages, rounds
from refunds import clients, clock
from refunds.domain import case_rules
from refunds.domain.cases import SyncHeading
from refunds.domain.circuit_breaker import REFUSALS_TO_READ
from refunds.domain.errors import Conflict
from refunds.domain.evidence import Source
from refunds.models import Account, Case
from refunds.providers.events import Changes, Cursor
from refunds.services import merchants
from refunds.services.accounts import note_coverage
from refunds.store.payment_aggregate import PaymentAggregate

DEFAULT_REACH = timedelta(days=90)
_PAYMENT_ROWS = ("refunds", "provider_refunds", "cases")
PAUSES_SECONDS = (1, 2, 4, 8)  # Between tries of one page.


@dataclass(slots=True)
class Progress:
    since: datetime
    refunds: int = 0  # A refund counts once for each list that names it.
    lookups: int = 0


def require_listing(name: str) -> None:
    capabilities = clients.adapter_for(name).capabilities
    if not capabilities.lists_changes:
        raise Conflict(
            "no_listing",
            f"{capabilities.label} has no call that lists refunds, so {name} cannot be synced. "
            "Its webhooks and import_report bring its refunds in.",
        )


def sync(*, name: str, since: datetime | None = None) -> Iterator[Progress]:
    """Only reads. Gives its progress after each call, and raises Conflict if it cannot finish."""
    require_listing(name)
    merchants.check_merchant(name)
    account, started_at = Account.objects.get(pk=name), clock.now()
    if account.merchant_problem:
        raise Conflict("wrong_merchant", f"{name} is stopped. {account.merchant_problem}")
    if since is None:
        since = min(started_at - DEFAULT_REACH, account.backup_taken_at or started_at)
    progress = Progress(since)
    yield progress
    main = rounds.main_sweep(account)
    rounds.find_sub_accounts(account, main)
    unread, until = [], started_at
    for sweep in Sweep.objects.filter(account=account).order_by("sub_account"):
        walk = pages.Walk(
            name, sweep.sub_account, since, watched_since=since, started_at=started_at
        )
        try:
            until = min(until, (yield from _follow(walk, progress)) or until)
        except Conflict as refusal:
            if not sweep.sub_account:
                raise
            unread.append(f"{sweep.sub_account}: {refusal.message}")
        else:
            rounds.watch_from(sweep, since)
    yield from _finish_lookups(name, progress)
    pages.review_pending(name, created_since=since)
    if unread:
        raise Conflict("incomplete", unread[0])
    note_coverage(name=name, since=since, until=until)


def suspicions(name: str) -> dict[SyncHeading, list[Case]]:
    """The account's open cases about money at the provider, under their headings."""
    found: dict[SyncHeading, list[Case]] = {heading: [] for heading in SyncHeading}
    cases = Case.objects.filter(account=name, closed_at=None).order_by("pk")
    cases = cases.select_related("provider_refund", "refund", "account", "payment")
    for case in cases.prefetch_related(*(f"payment__{rows}" for rows in _PAYMENT_ROWS)):
        payment = None
        if record := case.payment:
            rows = (list(getattr(record, each).all()) for each in _PAYMENT_ROWS)
            payment = PaymentAggregate(case.account, record, *rows)
        if heading := case_rules.sync_heading(payment, case):
            found[heading].append(case)
    return found


def _follow(walk: pages.Walk, progress: Progress) -> Generator[Progress, None, datetime | None]:
    """Gives where the provider's lists end, if they lag."""
    cursor = None
    while True:
        page = _read_patiently(walk, cursor)
        cursor = page.cursor
        progress.refunds += len(page.refunds) + len(page.events)
        yield progress
        while stored := provider_events.next_due(walk.account, Source.SWEEP):
            yield _look_up(stored, progress)
            if (account := Account.objects.get(pk=walk.account)).read_trouble:
                raise _stopped(account.trouble_detail)
        if cursor is None:
            return page.data_ends_at


def _read_patiently(walk: pages.Walk, cursor: Cursor | None) -> Changes:
    pauses = iter(PAUSES_SECONDS)
    while True:
        _wait_out_backoff(walk.account)
        page = pages.read_page(walk, cursor)
        if isinstance(page, Changes):
            return page
        pause = next(pauses, None)
        if pause is None or page.fault in REFUSALS_TO_READ:
            raise _stopped(page.detail)
        time.sleep(pause)


def _finish_lookups(name: str, progress: Progress) -> Iterator[Progress]:
    """There may be no worker to take up those that failed, so they are tried again now."""
    left = provider_events.waiting(name, Source.SWEEP).filter(has_case=False)
    for pause in PAUSES_SECONDS:
        if not left.exists():
            return
        time.sleep(pause)
        for stored in left.iterator():
            yield _look_up(stored, progress)
    if count := left.count():
        raise _stopped(f"{count:,} of the payments that the lists name could not be read.")


def _look_up(stored: StoredNotice, progress: Progress) -> Progress:
    _wait_out_backoff(stored.account_id)
    provider_events.act_on(stored)
    progress.lookups += 1
    return progress


def _wait_out_backoff(name: str) -> None:
    until = Account.objects.get(pk=name).calm_until
    if until and (seconds := (until - clock.now()).total_seconds()) > 0:
        time.sleep(seconds)


def _stopped(why: str) -> Conflict:
    return Conflict("incomplete", f"The sync is not complete; what it read is kept. {why}")
