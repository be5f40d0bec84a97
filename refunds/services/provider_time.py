"""Asks the time of a provider that has no lookup. Elsewhere every lookup tells it."""

import time
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID
from weakref import WeakKeyDictionary

from refunds import clients, clock
from refunds.providers.base import Adapter
from refunds.providers.clock import ProviderClock
from refunds.services import lookups
from refunds.store import clock_check
from refunds.store.commit import commit_on

KEEPS_SECONDS = 30


@dataclass(frozen=True, slots=True)
class _Answer:
    theirs: ProviderClock | None
    at: datetime
    at_monotonic: float

    @property
    def is_fresh(self) -> bool:
        """By both clocks, since the monotonic one stops while a machine is suspended."""
        ages = (clock.now() - self.at).total_seconds(), time.monotonic() - self.at_monotonic
        return all(abs(age) < KEEPS_SECONDS for age in ages)


_answers: WeakKeyDictionary[Adapter, _Answer] = WeakKeyDictionary()


def ask(account: str) -> ProviderClock | None:
    """With a call that moves no money, and no use of the database."""
    adapter = clients.adapter_for(account)
    if adapter.capabilities.has_lookup:
        return None
    if (last := _answers.get(adapter)) and last.is_fresh:
        return last.theirs
    has_failed = adapter.check_credentials() is not None
    theirs = adapter.provider_clock()
    if theirs or not has_failed:
        _answers[adapter] = _Answer(theirs, clock.now(), time.monotonic())
    return theirs


def check(refund_id: UUID) -> None:
    """Before a person's step that depends on how much time has passed."""
    account = lookups.read_unclaimed(refund_id).account
    if theirs := ask(account):
        commit_on(
            refund_id,
            lambda unit, refund: clock_check.compare(unit, account, theirs, refund=refund),
        )
