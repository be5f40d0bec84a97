"""Five faults on our side of the wire. Each has its own refund, which the real worker sends."""

import multiprocessing
import signal
import uuid
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial

from django.db import connection, connections

from refunds import clients, clock, rate_limiter
from refunds.domain.errors import Conflict
from refunds.domain.evidence import FailedLookup
from refunds.domain.intent import make_intent
from refunds.domain.rights import Role
from refunds.domain.states import State
from refunds.models import Refund
from refunds.rehearsal import checks
from refunds.rehearsal.checks import Check, NotTestable, Row
from refunds.rehearsal.payment import PATIENCE_SECONDS, SandboxPayment, wait_until
from refunds.rehearsal.tap import Fault, Tap
from refunds.services import approving, lookups, replaying, requesting
from refunds.users import users
from refunds.worker import resolver
from refunds.worker.inline import work_until_idle

MADE = (State.PENDING, State.SUCCEEDED)
_FORK = multiprocessing.get_context("fork")


class Faults:
    def __init__(self, account: str, payment: SandboxPayment, tap: Tap) -> None:
        self.account, self.payment, self.tap = account, payment, tap
        self.capabilities = payment.adapter.capabilities
        self.refunds: list[Refund] = []
        self.requester, self.approver, self.operator = (
            users.add_user(name=role.value, roles=[role], actor=users.COMMAND_LINE)
            for role in (Role.REQUESTER, Role.APPROVER, Role.OPERATOR)
        )

    def lost_reply(self) -> Iterator[Row]:
        refund = self._approved()
        self.tap.inject(refund.key, Fault.LOST_REPLY)
        self._work_until_made(refund)
        yield checks.doubt("State after the lost reply", refund.pk)
        yield from self._outcome(refund)

    def lost_request(self) -> Iterator[Row]:
        refund = self._approved()
        self.tap.inject(refund.key, Fault.LOST_REQUEST)
        if not self.capabilities.documents_key_retention:  # Then only an operator replays.
            self._work_until(refund, State.UNKNOWN)
            try:
                replaying.replay(refund_id=refund.pk, actor=self.operator)
            except Conflict as refusal:
                yield Check("An operator's replay", "sent", "refused", refusal.message)
        self._work_until_made(refund)
        yield checks.doubt("State after the lost request", refund.pk)
        yield from self._outcome(refund)

    def death(self) -> Iterator[Row]:
        refund = self._approved()

        def send_and_die() -> None:
            self.tap.inject(refund.key, Fault.DEATH)
            self._work_until_made(refund)

        (ending,) = self._in_processes(send_and_die)
        yield Check("The worker", "killed", "killed" if ending == -signal.SIGKILL else "not killed")
        refund.refresh_from_db()
        if refund.attempt_deadline:  # The worker is dead, so its deadline need not be waited for.
            _skip(refund.attempt_deadline - clock.now())
        self._work_until_made(refund)
        yield checks.doubt("State after its deadline", refund.pk)
        yield from self._outcome(refund)

    def race(self) -> Iterator[Row]:
        """Both hold the same claim, as when one's lease has run out."""
        refund = self._approved()
        claimed, start = lookups.read_unclaimed(refund.pk), _FORK.Barrier(2)

        def advance() -> None:
            start.wait(PATIENCE_SECONDS)
            resolver.advance(claimed)

        yield Check("Workers that ran", 2, self._in_processes(advance, advance).count(0))
        yield Check("Requests sent", 1, len(self.tap.sends(refund.key)))
        self._work_until_made(refund)
        yield from self._outcome(refund)

    def rollback(self) -> Iterator[Row]:
        """Harder than a restore: nobody tells the desk, so nothing is paused or held."""
        refund = self._approved()
        copy = _copy_database()
        self._work_until_made(refund)
        _disconnect()
        connection.settings_dict["NAME"] = copy
        refund.refresh_from_db()
        yield Check("Requests that the desk forgot", 1, len(self.tap.sends(refund.key)))
        yield Check("State after going back", State.APPROVED, refund.state)
        self._work_until_made(refund)
        yield from self._outcome(refund)

    def _approved(self) -> Refund:
        intent = make_intent(
            reference=f"rehearsal-{uuid.uuid4().hex}",
            account=self.account,
            payment=self.payment.id,
            money=self.payment.amounts[len(self.refunds)],
            reason="Rehearsal",
        )
        refund = requesting.request_refund(intent=intent, actor=self.requester).refund
        self.refunds.append(refund)
        work_until_idle(limit=10)  # So that the approver sees, and accepts, any earlier refunds.
        return approving.approve_refund(refund_id=refund.pk, actor=self.approver)

    def _work_until_made(self, refund: Refund) -> None:
        self._work_until(refund, *MADE)

    def _work_until(self, refund: Refund, *states: State) -> None:
        def has_got_there() -> bool:
            work_until_idle(limit=10)
            refund.refresh_from_db()
            needs_people = bool(refund.hold) or refund.account.paused
            return refund.state in (*states, *MADE, State.FAILED) or needs_people

        wait_until(has_got_there)

    def _in_processes(self, *jobs: Callable[[], None]) -> list[int | None]:
        """Gives their exit codes."""

        def main(job: Callable[[], None]) -> None:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            self.tap.attach(clients.adapter_for(self.account))  # A forked process makes its own.
            job()

        _disconnect()
        workers = [_FORK.Process(target=partial(main, job), daemon=True) for job in jobs]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        return [worker.exitcode for worker in workers]

    def _outcome(self, refund: Refund) -> Iterator[Row]:
        sends = self.tap.sends(refund.key)
        if refund.state in MADE:
            yield Check("The desk ends with it", "made", "made", refund.state)
        else:
            why = refund.hold or refund.failure or refund.waiting_for or refund.account.pause_reason
            why = why or (sends[-1].detail if sends else "")
            yield Check("The desk ends with it", "made", refund.state, why)
        yield from count(self.payment, self.tap, refund)


def count(payment: SandboxPayment, tap: Tap, refund: Refund) -> Iterator[Row]:
    """At the provider, never in our own rows."""
    name, sends = "Refunds at the provider", tap.sends(refund.key)
    named = {send.refund_id for send in sends if send.refund_id}
    if not payment.adapter.capabilities.has_lookup:
        unanswered = sum(send.refund_id is None for send in sends)
        measured = f"{len(named)} or more" if unanswered else len(named)
        yield Check("Refunds named in its replies", 1, measured, ", ".join(sorted(named)))
        yield NotTestable(name, f"{payment.adapter.capabilities.label} has no lookup")
    elif isinstance(listed := payment.new_refunds(awaited=named), FailedLookup):
        yield Check(name, 1, "no count", listed.detail)
    elif unlisted := named - {each.id for each in listed}:
        yield Check(name, 1, "no count", f"it does not list {', '.join(sorted(unlisted))}")
    else:
        yield Check(name, 1, sum(r.money == refund.money or r.id in named for r in listed))


def _copy_database() -> str:
    _disconnect()  # PostgreSQL copies only a database that nobody else is using.
    name, quote = f"rehearsal_{uuid.uuid4().hex}", connection.ops.quote_name
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE DATABASE {name} TEMPLATE {quote(connection.settings_dict['NAME'])}")
    return name


def _disconnect() -> None:
    rate_limiter.disconnect()
    connections.close_all()


def _skip(time: timedelta) -> None:
    before = clock.source
    clock.source = lambda: before() + max(time, timedelta())
