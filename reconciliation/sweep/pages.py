"""Reads one page of a provider's lists, and applies it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice

from reconciliation.inbound import provider_events
from refunds import clients, clock, configuration
from refunds.domain.evidence import FailedLookup, ObservedRefund, Source, Status
from refunds.models import ProviderRefund, Refund
from refunds.providers.events import Changes, Cursor, ProviderEvent
from refunds.store import circuit_breaker, clock_check, evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

PAYMENTS_A_COMMIT = 100


@dataclass(frozen=True, slots=True, kw_only=True)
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


def review_pending(account: str, *, made_since: datetime) -> None:
    """An outside refund becomes overdue by time alone, and no list tells of that."""
    overdue = timedelta(seconds=configuration.account_settings(account).pending_overdue_seconds)
    stuck = ProviderRefund.objects.filter(
        account=account,
        created_at__range=(made_since, clock.now() - overdue),
        status=Status.PENDING,
        refund=None,
    )
    payments = stuck.values_list("payment_id", flat=True).iterator()
    while some := list(islice(payments, PAYMENTS_A_COMMIT)):
        commit(lambda unit: unit.lock_payments(some))


def _apply(unit: UnitOfWork, walk: Walk, page: Changes, asked_at: datetime) -> None:
    account = walk.account
    plain, doubtful = _sort(walk, page.refunds)
    evidence.take(unit, account, plain, source=Source.SWEEP, asked_at=asked_at)
    for payment in unit.payments_named(
        account, {each.payment_id for each in page.disputes}
    ).values():
        payment.record.disputed = True
    circuit_breaker.note_read(unit, account, None)
    leads = [
        *page.events,
        *(_as_notice(walk, seen) for seen in doubtful),
        # A disputed payment's refunds may be older than the walk.
        *(
            ProviderEvent(
                kind="dispute", payment_id=each.payment_id, dispute=each, options=walk.options
            )
            for each in page.disputes
        ),
    ]
    news = [each for each in leads if each.unreadable or not provider_events.is_held(account, each)]
    keyed = {hashlib.sha256(provider_events.as_json(each)).hexdigest(): each for each in news}
    provider_events.store(account, Source.SWEEP, keyed)


def _sort(
    walk: Walk, listed: Sequence[ObservedRefund]
) -> tuple[list[ObservedRefund], list[ObservedRefund]]:
    """Those to record as listed, and those whose payment must be read whole to judge them.

    A failure and its repayment can be pages apart. Seen alone, the one would look unpaid and
    the other like a double.
    """
    on_record = ProviderRefund.objects.filter(account=walk.account)
    ids = [seen.id for seen in listed]
    known = {
        provider_id: (status, refund_id)
        for provider_id, status, refund_id in on_record.filter(provider_id__in=ids).values_list(
            "provider_id", "status", "refund_id"
        )
    }
    markers = [seen.marker for seen in listed if seen.marker]
    keys = set(Refund.objects.filter(key__in=markers).values_list("key", flat=True))
    earlier = ProviderRefund.objects.filter(
        payment__provider_id__in=[seen.payment_id for seen in listed if seen.id not in known],
        payment__account=walk.account,
        learned_at__lt=walk.started_at,
    ).exclude(status=Status.FAILED)
    twins = set(earlier.values_list("payment__provider_id", "amount_minor"))
    plain: list[ObservedRefund] = []
    doubtful: list[ObservedRefund] = []
    for seen in listed:
        status, owner = known.get(seen.id, (None, None))
        made_at = seen.created_at or walk.since
        if owner or seen.marker in keys:
            is_doubtful = False
        elif status:
            is_doubtful = seen.status == Status.FAILED and status != Status.FAILED
        elif max(made_at, seen.changed_at or made_at) < _whole(walk.watched_since):
            continue
        elif seen.status == Status.FAILED:
            is_doubtful = made_at < _whole(walk.since)
        else:
            is_doubtful = (seen.payment_id, seen.money.minor) in twins
        (doubtful if is_doubtful else plain).append(seen)
    return plain, doubtful


def _whole(moment: datetime) -> datetime:
    return moment.replace(microsecond=0)  # Providers give seconds.


def _as_notice(walk: Walk, seen: ObservedRefund) -> ProviderEvent:
    return ProviderEvent(
        kind="refund",
        payment_id=seen.payment_id,
        refund_id=seen.id,
        claimed_status=seen.status,
        options=walk.options,
    )
