"""Weighs a refund against its requester's and its customer's other refunds.

This package only finds those refunds. `domain.limits` says which of them count.
"""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from django.db import connection

from refunds import configuration
from refunds.domain.limits import Limit
from refunds.domain.states import State
from refunds.models import Refund
from refunds.store.limits.customers import Customers
from refunds.store.limits.requesters import Requesters
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

# Approvals take turns under this lock. Requests, and so imports, never take it.
LIMITS_LOCK = 0x52_44_4C_49_4D_49_54


class _Others:
    """Read once for all of a commit's refunds. Rows in memory stand in for their stored ones."""

    def __init__(self, in_memory: Sequence[PaymentAggregate]) -> None:
        limits = configuration.current().approval.all_limits
        self._requesters = Requesters(in_memory, [e.span for e in limits if e.per == "requester"])
        self._customers = Customers([e.span for e in limits if e.per == "customer"])

    def passed(
        self,
        limits: list[Limit],
        payment: PaymentAggregate,
        refund: Refund,
        in_memory: Sequence[PaymentAggregate],
    ) -> list[str]:
        if any(each.per == "customer" for each in limits):
            self._customers.follow(in_memory)
        per = {"requester": self._requesters.is_passed, "customer": self._customers.is_passed}
        return [each.label for each in limits if per[each.per](each, payment, refund)]


# What each commit has read, and how many payments and refunds it held then.
_read: WeakKeyDictionary[UnitOfWork, tuple[tuple[int, int], _Others]] = WeakKeyDictionary()


def review(unit: UnitOfWork, refund: Refund) -> None:
    """Notes the limits that it is past, for its approvers to see. It stays past those."""
    if refund.state == State.AWAITING_APPROVAL and (limits := _undecided(refund)):
        _note_passed(unit, refund, limits)


def review_to_approve(unit: UnitOfWork, refund: Refund) -> None:
    """No other refund can take the same room between this and the commit."""
    if _undecided(refund):
        _keep_others_out(unit)
        review(unit, refund)


def review_once_read(unit: UnitOfWork, refund: Refund) -> None:
    """For one approved before the provider showed who paid. Past a limit, it goes on hold."""
    by_customer = [each for each in _undecided(refund) if each.per == "customer"]
    if by_customer and refund.state == State.APPROVED and unit.payment_of(refund).record.payer:
        _keep_others_out(unit)
        _note_passed(unit, refund, by_customer)


def passed_by(payment: PaymentAggregate, refund: Refund) -> list[str]:
    """The labels, for a refund that is not requested yet."""
    return _Others([payment]).passed(_undecided(refund), payment, refund, [payment])


def _note_passed(unit: UnitOfWork, refund: Refund, limits: list[Limit]) -> None:
    payment, size = unit.payment_of(refund), unit.size
    if unit not in _read or _read[unit][0] != size:
        _read[unit] = size, _Others(unit.payments)
    passed = _read[unit][1].passed(limits, payment, refund, unit.payments)
    refund.past_limits = [*refund.past_limits, *passed]


def _keep_others_out(unit: UnitOfWork) -> None:
    if not unit.has_limits_lock:
        _take_turn()
        unit.has_limits_lock = True
        _read.pop(unit, None)  # Others may have approved since.


def _take_turn() -> None:
    with connection.cursor() as cursor:
        # The reads for a batch's chunk look costly enough to compile, and take less time to run.
        sql = "SELECT pg_advisory_xact_lock(%s), set_config('jit', 'off', true)"
        cursor.execute(sql, [LIMITS_LOCK])


def _undecided(refund: Refund) -> list[Limit]:
    limits = configuration.current().approval.all_limits
    return [each for each in limits if each.covers(refund) and each.label not in refund.past_limits]
