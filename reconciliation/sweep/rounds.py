"""When each account is swept, from where, and what follows when a walk ends or fails."""

import logging
from collections import defaultdict
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from django.db.models import Exists, Max, Min, OuterRef, Q
from django.db.models.fields.json import KeyTextTransform
from django.db.models.functions import Least

from reconciliation.inbound import provider_events
from reconciliation.models import Sweep
from reconciliation.sweep import pages
from refunds import clients, clock, configuration
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import FailedLookup, Source
from refunds.models import Account, ProviderRefund
from refunds.services.accounts import restore_quiet_ends_at
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

logger = logging.getLogger(__name__)

INTERVAL = timedelta(minutes=5)
SLOW_FACTOR = 12  # For a sub-account, and by default where walks are costly.
OVERLAP = timedelta(minutes=15)
LOOK_BACK_EVERY = timedelta(days=1)
LATE_FAILURES_WITHIN = timedelta(days=45)
SUB_ACCOUNT_SWEPT_FOR = timedelta(days=120)  # After the desk's last refund on it.
FAILURES_BEFORE_A_CASE = 5
_AN_HOUR_OF_IDS = 3_600_000 << 80  # An id begins with its time in milliseconds.


def interval_of(account: Account) -> timedelta:
    if seconds := configuration.account_settings(account.name).sweep_seconds:
        return timedelta(seconds=seconds)
    capabilities = clients.capabilities_of(account.provider)
    is_costly = capabilities.listing_reads_everything or capabilities.rations_reads
    return INTERVAL * SLOW_FACTOR if is_costly else INTERVAL


def main_sweep(account: Account) -> Sweep:
    start = _starting_at(account.created_at)
    return Sweep.objects.get_or_create(account=account, sub_account="", defaults=start)[0]


def next_due(account: Account) -> Sweep | None:
    if not clients.capabilities_of(account.provider).lists_changes:
        return None
    main_sweep(account)
    due = _is_due(interval_of(account), clock.now())
    if milestone := _restore_milestone(account):
        due |= Q(covered_to__lt=milestone) | Q(sub_account="", watched_since__gt=_backup(account))
    sweeps = Sweep.objects.filter(due, account=account).exclude(retry_at__gt=clock.now())
    return sweeps.order_by("sub_account").first()


def maybe_due(now: clock.Moment) -> Q:
    """Picks the accounts that are worth asking `next_due` about."""
    by_interval = defaultdict(list)
    for name, settings in configuration.current().accounts.items():
        if clients.capabilities_of(settings.provider).lists_changes:
            by_interval[interval_of(Account(name=name, provider=settings.provider))].append(name)
    sweeps = Sweep.objects.filter(account=OuterRef("pk"))
    is_new_or_restored = Q(restored_at__isnull=False) | ~Q(Exists(sweeps.filter(sub_account="")))
    due = Q(pk__in=[])
    for interval, names in by_interval.items():
        has_due_sweep = Q(Exists(sweeps.filter(_is_due(interval, now))))
        due |= Q(pk__in=names) & (is_new_or_restored | has_due_sweep)
    return due


def _is_due(interval: timedelta, now: clock.Moment) -> Q:
    return (
        Q(started_at__isnull=False)
        | Q(sub_account="", covered_to__lte=now - interval)
        | Q(covered_to__lte=now - interval * SLOW_FACTOR)
    )


def advance(account: Account, sweep: Sweep) -> None:
    """One page. The place is stored after it, so a crash repeats a page and skips none."""
    if sweep.started_at is None or sweep.since is None:
        if not sweep.sub_account:
            find_sub_accounts(account, sweep)
        sweep.started_at, sweep.since = clock.now(), _start_of_walk(account, sweep)
    walk = pages.Walk(
        account.name, sweep.sub_account, sweep.since, sweep.watched_since, sweep.started_at
    )
    _book_retry(sweep)
    try:
        page = pages.read_page(walk, sweep.cursor)
    except Exception:
        logger.exception("A page will be read again.", extra={"account": account.name})
        page = FailedLookup(detail="The desk's log has the error.")
    if isinstance(page, FailedLookup):
        if sweep.failures >= FAILURES_BEFORE_A_CASE:
            commit(partial(_review_case, sweep=sweep, problem=page.detail))
        return
    if sweep.failures > FAILURES_BEFORE_A_CASE:
        commit(partial(_review_case, sweep=sweep))
    sweep.failures, sweep.retry_at, sweep.cursor = 0, None, page.cursor
    if page.cursor is None:
        if not sweep.sub_account:
            overdue = configuration.account_settings(account.name).pending_overdue_seconds
            since = walk.since - timedelta(seconds=overdue)
            pages.review_pending(account.name, created_since=since)
        sweep.data_ends_at = page.data_ends_at
        sweep.covered_to, sweep.started_at, sweep.since = walk.started_at, None, None
    _save(sweep)


def newly_covered_to(account: Account) -> datetime | None:
    """After a restore: once the walks have ended, and all that they found is looked up."""
    if account.restored_at is None or not clients.capabilities_of(account.provider).lists_changes:
        return None
    # A sub-account that has cut us off must not keep the whole account waiting.
    counted = Q(sub_account="") | Q(failures__lt=FAILURES_BEFORE_A_CASE)
    sweeps = Sweep.objects.filter(counted, account=account)
    until: datetime | None = sweeps.aggregate(at=Min(Least("covered_to", "data_ends_at")))["at"]
    if until is None or until <= (account.caught_up_to or account.restored_at):
        return None
    is_behind = provider_events.waiting(account.name, Source.SWEEP).filter(has_case=False).exists()
    return None if is_behind else until


def find_sub_accounts(account: Account, main: Sweep) -> None:
    """Give a sweep to each sub-account that the desk has refunded on lately."""
    option = clients.capabilities_of(account.provider).sub_account_option
    newest = ProviderRefund.objects.order_by("pk").values_list("pk", flat=True).last()
    if not option or newest is None:
        return
    # A row can commit long after its id was made.
    start = UUID(int=main.scanned_to.int - _AN_HOUR_OF_IDS if main.scanned_to else 0)
    recent = ProviderRefund.objects.filter(
        pk__gt=start, account=account, refund__provider_options__has_key=option
    )
    named = recent.values(name=KeyTextTransform(option, "refund__provider_options"))
    for row in named.annotate(first=Min("created_at"), last=Max("created_at")):
        needed = {"needed_until": row["last"] + SUB_ACCOUNT_SWEPT_FOR}
        Sweep.objects.update_or_create(
            account=account,
            sub_account=row["name"],
            defaults=needed,
            create_defaults=needed | _starting_at(row["first"]),
        )
    Sweep.objects.filter(pk=main.pk).update(scanned_to=newest)
    for sweep in Sweep.objects.filter(account=account, needed_until__lt=clock.now()):
        commit(partial(_review_case, sweep=sweep))
        sweep.delete()


def _starting_at(moment: datetime) -> dict[str, datetime]:
    return dict.fromkeys(("watched_since", "covered_to", "looked_back_at"), moment)


def _start_of_walk(account: Account, sweep: Sweep) -> datetime:
    now, start = clock.now(), sweep.covered_to
    if now - sweep.looked_back_at >= LOOK_BACK_EVERY:
        # A list may lag by as much as the quiet period.
        reach = timedelta(seconds=configuration.account_settings(account.name).quiet_period_seconds)
        if clients.capabilities_of(account.provider).listing_misses_changes:
            reach = max(reach, LATE_FAILURES_WITHIN)
        start, sweep.looked_back_at = max(sweep.looked_back_at - reach, sweep.watched_since), now
    if milestone := _restore_milestone(account):
        backup = _backup(account)
        if sweep.covered_to < milestone or sweep.watched_since > backup:
            start, sweep.watched_since = min(start, backup), min(sweep.watched_since, backup)
            watch_from(sweep, backup)
    return min(start, sweep.data_ends_at or sweep.covered_to) - OVERLAP


def watch_from(sweep: Sweep, moment: datetime) -> None:
    Sweep.objects.filter(pk=sweep.pk, watched_since__gt=moment).update(watched_since=moment)


def _restore_milestone(account: Account) -> datetime | None:
    """A walk over all the time since the backup must begin after this."""
    quiet_ends_at = restore_quiet_ends_at(account)
    return quiet_ends_at if quiet_ends_at and clock.now() >= quiet_ends_at else account.restored_at


def _backup(account: Account) -> datetime:
    return account.backup_taken_at or account.created_at


def _book_retry(sweep: Sweep) -> None:
    """A page counts as failed until it has worked, so that a crash backs off too."""
    sweep.retry_at = clock.now() + provider_events.retry_wait(sweep.account_id, sweep.failures)
    sweep.failures += 1
    is_stale = sweep.started_at and clock.now() - sweep.started_at > LOOK_BACK_EVERY
    if is_stale and sweep.failures == FAILURES_BEFORE_A_CASE:
        sweep.cursor = None  # The provider may have forgotten it.
    _save(sweep)


def _save(sweep: Sweep) -> None:
    place = ("covered_to", "data_ends_at", "looked_back_at", "started_at", "since", "cursor")
    sweep.save(update_fields=[*place, "failures", "retry_at"])


def _review_case(unit: UnitOfWork, sweep: Sweep, *, problem: str = "") -> None:
    subject = f"sweep:{sweep.account_id}:{sweep.sub_account}"
    if problem and not unit.account(sweep.account_id).trouble:
        summary = (
            f"The refunds of {sweep.sub_account or 'the account'} cannot be listed, so late "
            f"failures and outside refunds may go unseen. {problem}"
        )
        cases.open_once(unit, CaseKind.SWEEP, subject, summary=summary, account=sweep.account_id)
    else:
        why = "The account's own case covers it." if problem else "The sweep has stopped failing."
        cases.end_if_open(unit, CaseKind.SWEEP, subject, why=why)
