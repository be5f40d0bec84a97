"""Each open case's next step.

A commit stores the step that the payment's records call for (`domain.next_steps`). What can change
with no such commit is added here: the time, the config, an account's state and a finding.
"""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from django.db import models
from django.db.models import Exists, F, Func, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Concat, Least

from refunds import configuration
from refunds.clients import capabilities_of
from refunds.domain.cases import AWAITING_PROVIDER, CaseKind
from refunds.domain.queue_groups import Step
from refunds.domain.sending import replay_window
from refunds.domain.states import State
from refunds.models import Account, Attempt, Case, Refund
from refunds.queries.findings import waiting_findings

_TAKES_FINDING = Q(recorded_step__in=[*AWAITING_PROVIDER, Step.AWAIT_REPAIR])
_IS_PROPOSED = Q(closed_by__isnull=False)
# Every other case is at its recorded step.
MAY_HAVE_MOVED = _TAKES_FINDING | _IS_PROPOSED


def with_steps(cases: QuerySet[Case], now: datetime) -> QuerySet[Any]:
    """The open ones, each with its `step`."""
    accounts = configuration.current().accounts
    by_hand = [  # The desk does not replay by itself on these.
        name
        for name, account in accounts.items()
        if not capabilities_of(account.provider).documents_key_retention
    ]
    has_finding = _TAKES_FINDING & Q(refund__in=waiting_findings().values("refund"))
    step = models.Case(
        When(_IS_PROPOSED, then=Value(Step.AGREE_TO_CLOSE.value)),
        When(has_finding, then=Value(Step.CONFIRM_FINDING.value)),
        When(~Q(kind=CaseKind.UNKNOWN), then="recorded_step"),
        When(~Q(refund__in=_replayable(now)), then=Value(Step.ASK_PROVIDER.value)),
        When(~Q(account__in=by_hand), then="recorded_step"),
        When(_replay_is_blocked(by_hand), then=Value(Step.REPLAY_BLOCKED.value)),
        default=Value(Step.REPLAY.value),
        output_field=models.TextField(),
    )
    return cases.filter(closed_at=None).annotate(step=step)


def _replayable(now: datetime) -> QuerySet[Any]:
    """In SQL, the two lasting obstacles of `why_no_replay`: the window and the address."""
    windows, addresses = defaultdict(list), defaultdict(list)
    accounts = configuration.current().accounts
    for name, account in accounts.items():
        windows[replay_window(account, capabilities_of(account.provider))].append(name)
        addresses[f"{account.base_url}/"].append(name)
    behind = Least("account__clock_skew_seconds", 0) * Value(timedelta(seconds=1))
    url = Concat("url", Value("/"), output_field=models.TextField())
    is_there = Func(
        url, OuterRef("address"), function="starts_with", output_field=models.BooleanField()
    )
    sent_elsewhere = Attempt.objects.filter(refund=OuterRef("pk")).exclude(is_there)
    return (
        Refund.objects.filter(state=State.UNKNOWN, account__in=accounts, replay_until__isnull=False)
        .alias(
            address=_by_account(addresses, models.TextField()),
            window_end=Least(
                "replay_until", F("first_sent_at") + _by_account(windows, models.DurationField())
            ),
        )
        .filter(~Exists(sent_elsewhere), window_end__gt=Value(now) - behind)
        .values("pk")
    )


def _by_account(accounts_with: dict[Any, list[str]], field: Any) -> models.Case:
    """Most accounts share a value, which keeps the query short."""
    each = (When(account__in=names, then=Value(value)) for value, names in accounts_with.items())
    return models.Case(*each, output_field=field)


def _replay_is_blocked(by_hand: list[str]) -> Q:
    """In SQL, the obstacles of `why_not_replayable` that people can lift, for a case's refund."""
    accounts = configuration.current().accounts
    watched = [name for name, account in accounts.items() if account.mode == "watch"]
    is_stopped = Q(paused_at__isnull=False) | ~Q(merchant_problem="") | Q(name__in=watched)
    unreleased = Refund.objects.exclude(restore_hold="").values("folded_reference")
    is_held = ~Q(hold="") | Q(folded_reference__in=unreleased)
    held = Refund.objects.filter(is_held, state=State.UNKNOWN, account__in=by_hand)
    return Q(account__in=Account.objects.filter(is_stopped)) | Q(refund__in=held)
