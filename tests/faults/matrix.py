"""What the failure points share: who a row applies to, and how a story is brought to its end."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from django.db import connection

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import DeskError
from refunds.models import Account
from refunds.services import findings, replaying
from refunds.store.commit import commit_on
from refunds.worker import resolver
from refunds.worker.dispatcher import Dispatcher
from refunds.worker.inline import work_until_idle
from tests.support.books import movements
from tests.support.inbound import deliver
from tests.support.providers import ADAPTERS


def providers(**capabilities):
    """Runs a test on each registered adapter that has these capabilities."""
    names = [
        name
        for name, adapter in ADAPTERS.items()
        if all(getattr(adapter.capabilities, key) == value for key, value in capabilities.items())
    ]
    assert names
    return pytest.mark.parametrize("provider_name", names)


def can(desk):
    return ADAPTERS[desk.account].capabilities


def hear(desk):
    """Deliver the provider's webhooks, where they are the only way to learn an outcome."""
    if not can(desk).has_lookup:
        deliver(desk)


def replay(desk, refund):
    return replaying.replay(refund_id=refund.pk, actor=desk.cast.operator)


def retry(desk, refund, **after):
    """The resolver's next turn. Where it does not replay by itself, an operator does."""
    desk.work(**(after or {"minutes": 15}))
    if desk.state(refund) == "unknown" and not can(desk).documents_key_retention:
        replay(desk, refund)
    return desk.state(refund)


def finish(desk, refund):
    """Recover by lookup or replay, and only then hear from the provider."""
    retry(desk, refund)
    hear(desk)
    desk.work(minutes=15)


def pass_the_deadline(desk, **after):
    """A worker closes the open attempt, and has yet to look its refund up."""
    desk.clock.advance(**(after or {"minutes": 1}))
    work_until_idle(limit=1)


def close_the_window(desk):
    desk.clock.advance(seconds=can(desk).replay_window_seconds + 1)
    desk.provider.prune_keys()


def claim_not_made(desk, refund):
    return findings.record_finding(
        refund_id=refund.pk,
        actor=desk.cast.operator,
        outcome="not_made",
        evidence="The provider's dashboard shows no refund.",
    )


def confirm(desk, finding):
    return findings.confirm_finding(finding_id=finding.pk, actor=desk.cast.second_operator)


def assert_promises_hold():
    assert list(find_breaches()) == []


def assert_made_once(desk, refund):
    made = [each for each in desk.at_provider(refund) if not each.outside]
    assert len(made) == 1, f"{len(made)} refunds at the provider"
    assert desk.state(refund) == "succeeded"
    assert (made[0].marker, made[0].amount_minor) == (refund.key, refund.amount_minor)
    assert refund.provider_refund_id == made[0].id
    assert journal(refund) == ([] if can(desk).keeps_own_ledger else ["refund"])
    assert desk.open_cases() == []
    assert_promises_hold()


def journal(refund):
    entries = movements().filter(refund=refund).order_by("pk")
    return list(entries.values_list("kind", flat=True))


class Killed(BaseException):
    """No handler in the desk catches it, as none runs after kill -9."""


def kill():
    raise Killed


def advance_with(desk, *, before=None, after=None, worker=None):
    """One worker's turn. {2: act} runs `act` before or after its second commit."""
    (claimed,) = resolver.claim(Account.objects.get(pk=desk.account), limit=1, worker=worker)
    numbers = itertools.count(1)

    def interrupted(refund_id, step, aliases=()):
        number = next(numbers)
        (before or {}).get(number, lambda: None)()
        result = commit_on(refund_id, step)
        (after or {}).get(number, lambda: None)()
        return result

    resolver.advance(claimed, interrupted)


def race(*acts):
    """Each on its own thread and connection. Gives what each returned, or how it was refused."""
    start = threading.Barrier(len(acts))

    def run(act):
        try:
            connection.ensure_connection()
            start.wait(60)
            return act()
        except DeskError as refusal:
            return refusal
        finally:
            connection.close()

    with ThreadPoolExecutor(len(acts)) as threads:
        return list(threads.map(run, acts))


@contextmanager
def running_worker():
    dispatcher = Dispatcher()
    thread = threading.Thread(target=dispatcher.run)
    thread.start()
    try:
        yield dispatcher
    finally:
        dispatcher.stop()
        thread.join()
