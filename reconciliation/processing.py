"""One account's round of provider events: its webhooks first, then what its sweep finds."""

import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from django.db.models import Exists, OuterRef, QuerySet

from reconciliation.inbound import provider_events
from reconciliation.models import StoredNotice
from reconciliation.sweep import rounds
from refunds import clients, clock, configuration
from refunds.domain.evidence import Source
from refunds.models import Account
from refunds.services import merchants
from refunds.services.accounts import note_coverage


def maybe_with_work(now: clock.Moment) -> QuerySet[Account]:
    events = StoredNotice.objects.filter(account=OuterRef("pk"), due_at__lte=now)
    configured = Account.objects.filter(pk__in=configuration.current().accounts)
    return configured.filter(Exists(events) | rounds.maybe_due(now))


def accounts_with_work() -> Iterator[str]:
    """An account with nothing to do costs no query of its own."""
    for account in maybe_with_work(clock.now()):
        if _next_step(account) or rounds.newly_covered_to(account):
            yield account.name


def drain(name: str, *, time_box: timedelta) -> int:
    """Gives how many events and pages it took."""
    merchants.check_merchant(name)
    stop_at, done = time.monotonic() + time_box.total_seconds(), 0
    while time.monotonic() < stop_at and (step := _next_step(Account.objects.get(pk=name))):
        step()
        done += 1
    account = Account.objects.get(pk=name)
    if until := rounds.newly_covered_to(account):
        note_coverage(name=name, since=rounds.main_sweep(account).watched_since, until=until)
    return done


def _next_step(account: Account) -> Callable[[], None] | None:
    if account.merchant_problem:
        return None
    is_backing_off = account.calm_until is not None and clock.now() < account.calm_until
    if is_backing_off and clients.capabilities_of(account.provider).has_lookup:
        return None
    for source in (Source.WEBHOOK, Source.SWEEP):
        if stored := provider_events.next_due(account.name, source):
            return partial(provider_events.act_on, stored)
    sweep = rounds.next_due(account)
    return partial(rounds.advance, account, sweep) if sweep else None
