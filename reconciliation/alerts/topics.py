"""What is worth an alert, read from the present state, so that nothing stale is announced."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from refunds import configuration
from refunds.domain.cases import AWAITING_PROVIDER, CaseKind
from refunds.domain.next_steps import QUEUE_GROUPS
from refunds.domain.queue_groups import Step
from refunds.domain.refusals import with_note
from refunds.domain.sending import window_closes_at
from refunds.domain.states import State, spoken
from refunds.models import Account, Batch, Case, Refund
from refunds.queries.findings import waiting_findings, waiting_retractions
from refunds.queries.owed import waiting_adjustments
from refunds.queries.queue import Filters, open_cases
from refunds.queries.requesters import stopped_since
from refunds.services.approval_rules import summary_of, why_stuck
from refunds.store.payment_aggregate import payment_of

# The queue's step for an unknown refund is its case's kind while the desk replays it by itself.
_IN_WINDOW = (CaseKind.UNKNOWN, Step.REPLAY, Step.REPLAY_BLOCKED)
_ALERTING = [step for step, group in QUEUE_GROUPS.items() if group.alerts]
# So that a channel that is set up late is not told of every old rejection.
_NEWS_FOR = timedelta(days=3)
# By topic: for one, and for several.
HEADINGS = {
    "trouble": ("account is in trouble", "accounts are in trouble"),
    "pause": ("account is paused", "accounts are paused"),
    "window": ("replay window is about to close", "replay windows are about to close"),
    "case": ("case needs a person", "cases need a person"),
    "closing": ("case needs a second person to close", "cases need a second person to close"),
    "finding": ("finding needs a second person", "findings need a second person"),
    "retraction": ("retraction needs a second person", "retractions need a second person"),
    "adjustment": ("adjustment needs a second person", "adjustments need a second person"),
    "approval": ("refund is waiting for approval", "refunds are waiting for approval"),
    "batch": ("batch is waiting for approval", "batches are waiting for approval"),
    "reminder": ("refund has waited too long for approval", "refunds have waited too long"),
    "batch_reminder": ("batch has waited too long for approval", "batches have waited too long"),
    "failed": ("request failed", "requests failed"),
    "refused": ("request was rejected or cancelled", "requests were rejected or cancelled"),
}


def _refund(refund: Refund) -> str:
    return f"{refund.reference}, {refund.money}"


def _awaiting(refund: Refund) -> str:
    rules = why_stuck(refund) or " ".join(refund.approval_rules)
    return f"{_refund(refund)}: {rules}" if rules else _refund(refund)


def _batch(batch: Batch) -> str:
    stuck = summary_of(batch.refunds.filter(state=State.AWAITING_APPROVAL)).stuck
    return ". ".join([f"{batch.name}: {' and '.join(map(str, batch.totals))}", *stuck[:1]])


def _case(case: Case) -> str:
    return f"{_refund(case.refund) if case.refund else case.account_id}: {case.summary}"


@dataclass(frozen=True, slots=True)
class Topic:
    """The defaults are for rows that are cases."""

    name: str
    rows: QuerySet[Any]
    describe: Callable[[Any], str] = _case
    since: str = "opened_at"  # The column that says when a row came about.
    path: str = "/"


def topics(now: datetime) -> list[Topic]:
    """Most urgent first."""
    cases = open_cases(Filters(), now)
    of_accounts = cases.filter(kind=CaseKind.ACCOUNT)
    working = Account.objects.filter(read_trouble="", send_trouble="", is_configured=True)
    # While an account is down, its own alert stands for what the outage causes.
    not_by_outage = Q(account__in=working) | ~Q(kind__in=AWAITING_PROVIDER)
    warning = timedelta(seconds=configuration.current().alerts.window_warning_seconds)
    past_window_soon = open_cases(Filters(), now + warning).filter(step=Step.ASK_PROVIDER)
    awaiting = Refund.objects.filter(state=State.AWAITING_APPROVAL)
    # A failed refund takes one too while the provider may repair it, which its case's step says.
    takes_finding = Q(refund__state__in=[State.UNKNOWN, State.PENDING]) | Q(
        refund__in=cases.filter(step=Step.CONFIRM_FINDING).values("refund")
    )
    return [
        Topic("trouble", of_accounts.exclude(account__in=working)),
        Topic("pause", of_accounts.filter(account__in=working.exclude(paused_at=None))),
        Topic(
            "window",
            cases.filter(step__in=_IN_WINDOW, pk__in=past_window_soon.values("pk")),
            describe=_window,
        ),
        Topic("case", cases.filter(not_by_outage, step__in=_ALERTING)),
        Topic("closing", cases.filter(step=Step.AGREE_TO_CLOSE)),
        Topic(
            "finding",
            waiting_findings().filter(takes_finding),
            since="recorded_at",
            describe=lambda finding: _refund(finding.refund),
        ),
        Topic(
            "retraction",
            waiting_retractions(),
            since="proposed_at",
            describe=lambda retraction: _refund(retraction.finding.refund),
        ),
        Topic(
            "adjustment",
            waiting_adjustments(),
            since="recorded_at",
            describe=lambda each: f"{each.refund.reference}: {each.money} {spoken(each.kind)}",
            path="/?tab=second",
        ),
        Topic(
            "approval",
            # Until the worker has read the payment, a tier may yet approve it with no person.
            awaiting.filter(Q(next_action_at=None) | Q(rechecks__gt=0), batch=None),
            since="created_at",
            describe=_awaiting,
            path="/approvals/",
        ),
        Topic(
            "batch",
            Batch.objects.filter(Exists(awaiting.filter(batch=OuterRef("pk")))),
            since="created_at",
            describe=_batch,
            path="/approvals/",
        ),
    ]


def reminders(now: datetime) -> list[Topic]:
    """For refunds, and for batches."""
    wait = timedelta(seconds=configuration.current().alerts.reminder_seconds)
    names = {"approval": "reminder", "batch": "batch_reminder"}
    return [
        replace(topic, name=names[topic.name], rows=topic.rows.filter(created_at__lte=now - wait))
        for topic in topics(now)
        if topic.name in names
    ]


def for_requesters(now: datetime) -> list[Topic]:
    """A program that asked for nobody is left out: it has the events."""
    for_nobody = Q(requested_by__is_service=True, on_behalf_of=None, on_behalf_of_email="")
    stopped = stopped_since(now - _NEWS_FOR).exclude(for_nobody)
    failed, refused = stopped.filter(state=State.FAILED), stopped.exclude(state=State.FAILED)
    return [
        Topic(name, rows, describe=_stopped, since="state_since", path="/my-requests/")
        for name, rows in (("failed", failed), ("refused", refused))
    ]


def _stopped(refund: Refund) -> str:
    why = refund.failure
    if refund.state != State.FAILED:
        why = with_note(f"{refund.rejected_by} {refund.state} it", refund.rejection_note)
    return f"{_refund(refund)}, for {refund.asked_for or refund.requested_by}: {why}"


def _window(case: Case) -> str:
    refund = Refund.objects.get(cases=case)
    closes_at = timezone.localtime(window_closes_at(payment_of(refund), refund))
    return f"{_refund(refund)}: outcome unknown, safe to retry until {closes_at:%d %b %H:%M %Z}"
