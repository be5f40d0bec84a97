"""Copies journal entries to an outside ledger. What it answers says nothing about any refund."""

import time
from datetime import timedelta

from django.db.models import Exists, OuterRef, QuerySet
from more_itertools import nth_or_last

from refunds import clients, clock, configuration
from refunds.config.sections import PostingSettings
from refunds.domain.cases import CaseKind
from refunds.domain.evidence import Outcome
from refunds.models import EntryKind, LedgerPosting
from refunds.providers.ledger import LedgerEntry
from refunds.store import cases
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

RETRY_SECONDS = (30, 120, 600, 3600)
FAILURES_BEFORE_A_CASE = 3


def due(now: clock.Moment) -> QuerySet[LedgerPosting]:
    settings = configuration.current().ledger_posting
    if settings is None:
        return LedgerPosting.objects.none()
    waiting = LedgerPosting.objects.filter(ledger_account=settings.to, next_try_at__isnull=False)
    earlier = waiting.filter(subject=OuterRef("subject"), pk__lt=OuterRef("pk"))
    # A restored database is out of date, and may be a copy beside the live desk.
    resumed = waiting.filter(entry__account__restored_at=None)
    return resumed.filter(~Exists(earlier), next_try_at__lte=now).order_by("next_try_at")


def post_due(*, time_box: timedelta) -> None:
    settings = configuration.current().ledger_posting
    give_up_at = time.monotonic() + time_box.total_seconds()
    while settings and time.monotonic() < give_up_at and (posting := due(clock.now()).first()):
        _post(posting, settings)
    if settings:
        commit(lambda unit: _review_case(unit, settings.to))


def _post(posting: LedgerPosting, settings: PostingSettings) -> None:
    is_first_try = not posting.content
    if is_first_try:
        is_refund = posting.entry.kind == EntryKind.REFUND
        posting.content = {
            "type": settings.refund_type if is_refund else settings.reversal_type,
            "parameters": {name: posting.facts[fact] for name, fact in settings.parameters.items()},
        }
    # Saved first: should we die in the call, the next try waits for the ledger's list to show it.
    wait = nth_or_last(RETRY_SECONDS, posting.failures)
    posting.next_try_at = clock.now() + timedelta(seconds=wait)
    posting.save(update_fields=["content", "next_try_at"])
    ledger = clients.adapter_for(settings.to).ledger()
    if ledger is None:
        raise TypeError("The config allows only an account with a ledger.")
    result = ledger.post(LedgerEntry(key=posting.key, posted=posting.posted, **posting.content))
    row = LedgerPosting.objects.filter(pk=posting.pk, ledger_entry_id="")
    if result.entry:
        row.update(next_try_at=None, problem="", ledger_entry_id=result.entry.id)
    else:
        is_known_absent = is_first_try and result.outcome != Outcome.UNKNOWN
        content = {} if is_known_absent else posting.content
        row.update(failures=posting.failures + 1, problem=result.detail, content=content)


def _review_case(unit: UnitOfWork, account: str) -> None:
    stuck = LedgerPosting.objects.filter(
        next_try_at__isnull=False, failures__gte=FAILURES_BEFORE_A_CASE
    ).first()
    subject = f"ledger:{account}"
    if stuck:
        summary = f"Journal entries are not reaching this account's ledger. {stuck.problem}"
        cases.open_once(unit, CaseKind.POSTING, subject, summary=summary, account=account)
    else:
        cases.end_if_open(unit, CaseKind.POSTING, subject, why="The ledger has taken them.")
