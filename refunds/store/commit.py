"""Runs a step in a transaction, and writes all that follows from it in the same commit."""

from collections.abc import Callable, Collection
from datetime import datetime
from functools import partial
from typing import Protocol, TypeVar
from uuid import UUID

from django.db import DatabaseError, transaction
from psycopg.errors import DeadlockDetected, FeatureNotSupported, UniqueViolation

from refunds import clock
from refunds.domain.cases import KINDS
from refunds.models import Refund
from refunds.store import (
    balances,
    cases,
    circuit_breaker,
    concerns,
    journal,
    outside,
    schedule,
    search,
    statements,
)
from refunds.store.unit_of_work import UnitOfWork

Result = TypeVar("Result")
MAX_TRIES = 8
# The last is a kept plan that a migration has outdated. psycopg drops its plans at the rollback.
_LOST_A_RACE = (DeadlockDetected, UniqueViolation, FeatureNotSupported)
# Every commit shares this advisory lock. Closing a month takes it alone, to fix the figures.
BOOKS_LOCK = 0x52_44_42_4F_4F_4B
_ENTER = f"SELECT pg_advisory_xact_lock_shared({BOOKS_LOCK}), clock_timestamp()"
# A plan made for a small table would scan it, and go on doing so as the table grows.
_KEEP_PLANS = """
    set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)
"""


class Committer(Protocol):
    """Runs a step on one locked refund, and returns once that is safely on disk.

    `aliases` are payment ids that the step will look for. Steps that share a commit share a query.
    """

    def __call__(
        self,
        refund_id: UUID,
        step: Callable[[UnitOfWork, Refund], Result],
        /,
        aliases: Collection[str] = (),
    ) -> Result: ...


def commit(
    step: Callable[[UnitOfWork], Result], *, durable: bool = False, by_key: bool = False
) -> Result:
    """A step that loses a race is run again, so it must call no provider.

    `by_key` says that an index finds every row that the step reads. Plans are then kept.
    """
    tries = 0
    while True:
        tries += 1
        try:
            with transaction.atomic(durable=durable):
                clock.align(partial(_enter, by_key=by_key))
                unit = UnitOfWork(is_retry=tries > 1, by_key=by_key)
                result = step(unit)
                _conclude(unit)
            return result
        except DatabaseError as error:
            if not isinstance(error.__cause__, _LOST_A_RACE) or tries == MAX_TRIES:
                raise


def commit_on(
    refund_id: UUID, step: Callable[[UnitOfWork, Refund], Result], /, aliases: Collection[str] = ()
) -> Result:
    return commit(lambda unit: step(unit, unit.refund(refund_id)), durable=True, by_key=True)


def _enter(*, by_key: bool) -> datetime:
    sql = f"{_ENTER}, {_KEEP_PLANS}" if by_key else _ENTER
    database_time: datetime = statements.fetch(sql, [], prepare=True)[0][1]
    return database_time


def _conclude(unit: UnitOfWork) -> None:
    unit.link_payments()
    for payment in unit.payments:
        balances.review(unit, payment)
    for payment in unit.payments:
        for refund in payment.refunds:
            concerns.refresh_one(unit, payment, refund)
        for kind in cases.review(unit, payment):
            if reason := KINDS[kind].pause_reason:
                circuit_breaker.pause(unit, payment.account.name, reason=reason)
        journal.book_accepted(unit, payment)
        outside.announce_changes(unit, payment)
        schedule.sort_work(payment)
        search.update_entries(unit, payment)
    journal.take_over_from_other_names(unit)
    for account in unit.locked_accounts:
        circuit_breaker.review_account_case(unit, account)
    unit.changes.flush(wake=unit.wake, prepare=unit.by_key)
