"""Acts on events from webhooks and sweeps. Where a provider has a lookup, only that is evidence."""

import logging
from collections.abc import Mapping
from datetime import timedelta
from functools import partial

from django.db.models import QuerySet, Sum
from more_itertools import nth_or_last
from pydantic import TypeAdapter

from reconciliation.models import StoredNotice
from reconciliation.reports import fetching
from refunds import clients, clock, configuration
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import FailedLookup, Source, Status
from refunds.models import Case, Payment, ProviderRefund, Refund
from refunds.providers.events import ProviderEvent
from refunds.store import cases, circuit_breaker, evidence, lookup_results
from refunds.store.commit import commit
from refunds.store.lookup_results import LookupResult
from refunds.store.unit_of_work import UnitOfWork

logger = logging.getLogger(__name__)

TRIES = 5  # Then a person is asked, or a claim that lookups do not bear out is dropped.
LONGEST_WAIT_SECONDS = 3600
REPLY_GRACE = timedelta(seconds=2)  # Our own reply is about to tell us the same, at no cost.
REMEMBERED_FOR = timedelta(days=50)  # Longer than a provider repeats, or a sweep looks back.
_JSON = TypeAdapter(ProviderEvent)


def as_json(event: ProviderEvent) -> bytes:
    return _JSON.dump_json(event, exclude_defaults=True)


def store(account: str, source: Source, keyed: Mapping[str, ProviderEvent]) -> None:
    now = clock.now()
    row = partial(StoredNotice, account_id=account, source=source, received_at=now, due_at=now)
    rows = [row(key=key, content=as_json(event).decode()) for key, event in keyed.items()]
    StoredNotice.objects.bulk_create(rows, ignore_conflicts=True)


def waiting(account: str, source: Source) -> QuerySet[StoredNotice]:
    return StoredNotice.objects.filter(account=account, source=source, due_at__isnull=False)


def next_due(account: str, source: Source) -> StoredNotice | None:
    return waiting(account, source).filter(due_at__lte=clock.now()).order_by("due_at").first()


def forget_old() -> None:
    StoredNotice.objects.filter(due_at=None, received_at__lt=clock.now() - REMEMBERED_FOR).delete()


def act_on(stored: StoredNotice) -> None:
    """The next try is booked first, so an event that kills the worker holds up no other."""
    if not _book_next_try(stored):
        return
    try:
        _act(stored, _JSON.validate_json(stored.content))
    except Exception:
        logger.exception("An event will be tried again.", extra={"account": stored.account_id})
        if stored.tries >= TRIES:
            commit(lambda unit: _ask_a_person(unit, stored, "The desk's log has the error."))


def is_known(account: str, event: ProviderEvent) -> bool:
    """Whether the desk already holds what the event claims, or something later."""
    payment = Payment.objects.filter(account=account, provider_id=event.payment_id)
    if event.dispute:
        return payment.filter(disputed=True, read_at__isnull=False).exists()
    if event.claimed_total:
        shown = ProviderRefund.objects.filter(payment__in=payment, by_finding=False)
        total = shown.exclude(status=Status.FAILED).aggregate(minor=Sum("amount_minor"))["minor"]
        return bool(total == event.claimed_total.minor)
    known = _refund_named(account, event)
    if known is None or known.by_finding or known.overruled:
        return False
    if not (known.refund_id or known.is_swept):
        return False
    if known.status == Status.SUCCEEDED and event.claimed_status == Status.PENDING:
        return not event.reopened
    return known.status in (Status.FAILED, event.claimed_status)


def _act(stored: StoredNotice, event: ProviderEvent) -> None:
    account = stored.account_id
    if event.unreadable:
        commit(lambda unit: _hand_over(unit, stored, f"{event.kind}: {event.unreadable}"))
    elif event.report_name:
        fetching.announce(account, event.report_name)
        commit(lambda unit: _finish(unit, stored))
    elif not clients.adapter_for(account).capabilities.has_lookup:
        commit(lambda unit: _take_as_evidence(unit, stored, event))
    elif is_known(account, event):
        commit(lambda unit: _finish(unit, stored))
    else:
        _look_up(stored, event)


def _take_as_evidence(unit: UnitOfWork, stored: StoredNotice, event: ProviderEvent) -> None:
    account = stored.account_id
    if event.dispute:
        unit.payments_named(account, [event.payment_id])[event.payment_id].record.disputed = True
    observed = [event.refund] if event.refund else []
    before = _refund_named(account, event) if event.contradicts or event.stops_account else None
    origin = evidence.Origin(Source.WEBHOOK, stored.received_at)
    taken = evidence.take(unit, account, observed, origin)
    for provider_refund in filter(None, taken):
        provider_refund.is_swept = True
        if before and event.contradicts and before.provider_status == event.contradicts:
            problem = "is reported both as made and as refused"
            evidence.open_mismatch(unit, provider_refund, problem, about="status")
        is_news = not provider_refund.is_live and (before is None or before.status != Status.FAILED)
        if event.stops_account and is_news and not unit.account(account).is_watched:
            # Not a probe's job: the provider would take each probe, and then fail it for good.
            reason = f"A refund failed for a cause in the account: {provider_refund.failure}"
            circuit_breaker.pause(unit, account, reason=reason)
    _finish(unit, stored)


def _look_up(stored: StoredNotice, event: ProviderEvent) -> None:
    account, known = stored.account_id, _refund_named(stored.account_id, event)
    ours = Refund.objects.filter(account=account, key=event.marker).first()
    grace_ends_at = stored.received_at + REPLY_GRACE
    if ours and ours.attempt_deadline and clock.now() < grace_ends_at:
        StoredNotice.objects.filter(pk=stored.pk).update(due_at=grace_ends_at, tries=0)
        return
    payment_id = (
        event.payment_id
        or (known and known.payment.provider_id)
        or (ours and ours.payment_reference)
    )
    if not payment_id:
        problem = f"It is about the refund {event.refund_id or event.marker}, of no known payment."
        if stored.tries >= TRIES:  # Until then, a reply or a sweep may tell us the payment.
            commit(lambda unit: _hand_over(unit, stored, problem))
        return
    adapter = clients.adapter_for(account, for_sweep=stored.source == Source.SWEEP)
    asked_at = clock.now()
    observed = adapter.read_payment(
        payment_id, options=event.options, known_refund_ids={event.refund_id} - {""}
    )
    if isinstance(observed, FailedLookup):
        commit(lambda unit: _note_failure(unit, stored, observed, payment_id))
        return
    lookup = LookupResult(observed, asked_at, clock.now())

    def record(unit: UnitOfWork) -> None:
        payment = unit.payments_named(account, [observed.id])[observed.id]
        payment.record.disputed |= event.proves_dispute
        for provider_refund in lookup_results.record(unit, payment, lookup).provider_refunds:
            provider_refund.is_swept = True  # With the payment's whole history, each can be judged.

    commit(record)
    # A lookup can lag behind the event, so a claim that it does not bear out is tried again.
    is_no_refund = event.refund_id in observed.not_refunds
    if is_no_refund or stored.tries >= TRIES or _is_borne_out(account, event):
        commit(lambda unit: _finish(unit, stored))


def _is_borne_out(account: str, event: ProviderEvent) -> bool:
    if event.dispute or (event.claimed_status and not event.reopened):
        return is_known(account, event)
    return not (event.refund_id or event.marker) or _refund_named(account, event) is not None


def _refund_named(account: str, event: ProviderEvent) -> ProviderRefund | None:
    known = ProviderRefund.objects.filter(account=account)
    if event.refund_id:
        return known.filter(provider_id=event.refund_id).first()
    return known.filter(refund__key=event.marker).first() if event.marker else None


def retry_wait(account: str, failures: int) -> timedelta:
    steps = configuration.account_settings(account).recheck_seconds
    return timedelta(seconds=min(nth_or_last(steps, failures), LONGEST_WAIT_SECONDS))


def _book_next_try(stored: StoredNotice) -> bool:
    """False if another process has taken it."""
    now, wait = clock.now(), retry_wait(stored.account_id, stored.tries)
    unchanged = StoredNotice.objects.filter(pk=stored.pk, due_at=stored.due_at)
    stored.tries += 1
    return bool(unchanged.update(due_at=now + wait, tries=stored.tries, tried_at=now))


def _note_failure(
    unit: UnitOfWork, stored: StoredNotice, failure: FailedLookup, payment_id: str
) -> None:
    # One payment that never reads is no outage, so only its first failure counts as one.
    if stored.tries == 1 or failure.retry_after_seconds is not None:
        circuit_breaker.note_read(unit, stored.account_id, failure)
    answered_at = unit.account(stored.account_id).last_answer_at
    others_are_answered = answered_at and stored.tried_at and answered_at > stored.tried_at
    if failure.no_such_payment:
        _finish(unit, stored)
    elif stored.tries >= TRIES and others_are_answered and failure.retry_after_seconds is None:
        _ask_a_person(unit, stored, f"The payment {payment_id} cannot be read. {failure.detail}")


def _ask_a_person(unit: UnitOfWork, stored: StoredNotice, problem: str) -> None:
    """Tries go on until one works, or people close the case."""
    kind, subject = CaseKind.MISMATCH, _subject(stored)
    case = Case.objects.filter(kind=kind, subject=subject).last()
    if case is None:
        summary = f"A {stored.source} told of a change that the desk could not follow. {problem}"
        if stored.source == Source.WEBHOOK:
            event_id = stored.key.rpartition(":")[0]
            summary += f" It came at {stored.received_at:%F %T} UTC, as event {event_id}."
        cases.open_once(unit, kind, subject, summary=summary, account=stored.account_id)
    StoredNotice.objects.filter(pk=stored.pk).update(has_case=True)
    if case and not case.is_open:
        _mark_done(stored)


def _hand_over(unit: UnitOfWork, stored: StoredNotice, problem: str) -> None:
    _ask_a_person(unit, stored, problem)
    _mark_done(stored)


def _finish(unit: UnitOfWork, stored: StoredNotice) -> None:
    if stored.has_case:
        cases.end_if_open(unit, CaseKind.MISMATCH, _subject(stored), why="A later try worked.")
    _mark_done(stored)


def _mark_done(stored: StoredNotice) -> None:
    StoredNotice.objects.filter(pk=stored.pk).update(due_at=None, content="")


def _subject(stored: StoredNotice) -> str:
    return f"notice:{stored.account_id}:{stored.key}"
