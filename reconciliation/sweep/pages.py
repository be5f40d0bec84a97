"""Reads one page of a provider's lists, and applies it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import methodcaller

from more_itertools import chunked

from reconciliation.inbound import provider_events
from refunds import clients, clock, configuration
from refunds.domain.evidence import FailedLookup, ObservedRefund, Source, Status
from refunds.models import ProviderRefund, Refund
from refunds.providers.events import Changes, Cursor, ProviderEvent
from refunds.store import circuit_breaker, clock_check, evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

PAYMENTS_A_COMMIT = 100


@dataclass(frozen=True, slots=True)
class Walk:
    account: str
    sub_account: str
    since: datetime
    watched_since: datetime  # What was over by then, and is not on record, is passed by.
    started_at: datetime

    @property
    def options(self) -> dict[str, str]:
        option = clients.adapter_for(self.account).capabilities.sub_account_option
        return {option: self.sub_account} if self.sub_account else {}


def read_page(walk: Walk, cursor: Cursor | None) -> Changes | FailedLookup:
    """Reading a page twice does no harm."""
    asked_at = clock.now()
    adapter = clients.adapter_for(walk.account, for_sweep=True)
    page = adapter.list_changes(since=walk.since, cursor=cursor, options=walk.options, now=asked_at)
    if theirs := adapter.provider_clock():
        commit(lambda unit: clock_check.compare(unit, walk.account, theirs))
    if isinstance(page, Changes):
        commit(lambda unit: _apply(unit, walk, page, asked_at))
    elif page.retry_after_seconds is not None:
        # Nothing else counts against the account: a key may lack only the right to list.
        commit(lambda unit: circuit_breaker.note_read(unit, walk.account, page))
    return page


def review_pending(account: str, *, created_since: datetime) -> None:
    """An outside refund becomes overdue by time alone, and no list tells of that."""
    overdue = timedelta(seconds=configuration.account_settings(account).pending_overdue_seconds)
    stuck = ProviderRefund.objects.filter(
        account=account,
        created_at__range=(created_since, clock.now() - overdue),
        status=Status.PENDING,
        refund=None,
    )
    for some in chunked(stuck.values_list("payment_id", flat=True).iterator(), PAYMENTS_A_COMMIT):
        commit(methodcaller("lock_payments", some))


def _apply(unit: UnitOfWork, walk: Walk, page: Changes, asked_at: datetime) -> None:
    account = walk.account
    plain, doubtful = _sort(walk, page.refunds)
    evidence.take(unit, account, plain, evidence.Origin(Source.SWEEP, asked_at))
    disputed = {each.payment_id for each in page.disputes}
    for payment in unit.payments_named(account, disputed).values():
        payment.record.disputed = True
    circuit_breaker.note_read(unit, account, None)
    events = [*page.events, *(_as_event(walk, observed) for observed in doubtful)]
    # A disputed payment's refunds may be older than the walk.
    events += [
        ProviderEvent(kind="dispute", payment_id=d.payment_id, dispute=d, options=walk.options)
        for d in page.disputes
    ]
    new = [e for e in events if e.unreadable or not provider_events.is_known(account, e)]
    keyed = {hashlib.sha256(provider_events.as_json(each)).hexdigest(): each for each in new}
    provider_events.store(account, Source.SWEEP, keyed)


def _sort(
    walk: Walk, listed: Sequence[ObservedRefund]
) -> tuple[list[ObservedRefund], list[ObservedRefund]]:
    """Those to record as listed, and those whose payment must be read whole to judge them.

    A failure and its repayment can be pages apart. Seen alone, the one would look unpaid and
    the other like a double.
    """
    ids = [observed.id for observed in listed]
    on_record = ProviderRefund.objects.filter(account=walk.account, provider_id__in=ids)
    rows = on_record.values_list("provider_id", "status", "refund_id")
    known = {provider_id: (status, refund_id) for provider_id, status, refund_id in rows}
    markers = [observed.marker for observed in listed if observed.marker]
    keys = set(Refund.objects.filter(key__in=markers).values_list("key", flat=True))
    earlier = ProviderRefund.objects.filter(
        payment__provider_id__in=[each.payment_id for each in listed if each.id not in known],
        payment__account=walk.account,
        learned_at__lt=walk.started_at,
    ).exclude(status=Status.FAILED)
    twins = set(earlier.values_list("payment__provider_id", "amount_minor"))
    # Providers give whole seconds.
    since, watched_since = (at.replace(microsecond=0) for at in (walk.since, walk.watched_since))
    plain: list[ObservedRefund] = []
    doubtful: list[ObservedRefund] = []
    for observed in listed:
        status, owner = known.get(observed.id, (None, None))
        created_at = observed.created_at or walk.since
        if owner or observed.marker in keys:
            is_doubtful = False
        elif status:
            is_doubtful = observed.status == Status.FAILED and status != Status.FAILED
        elif max(created_at, observed.changed_at or created_at) < watched_since:
            continue
        elif observed.status == Status.FAILED:
            is_doubtful = created_at < since
        else:
            is_doubtful = (observed.payment_id, observed.money.minor) in twins
        (doubtful if is_doubtful else plain).append(observed)
    return plain, doubtful


def _as_event(walk: Walk, observed: ObservedRefund) -> ProviderEvent:
    return ProviderEvent(
        kind="refund",
        payment_id=observed.payment_id,
        refund_id=observed.id,
        claimed_status=observed.status,
        options=walk.options,
    )
