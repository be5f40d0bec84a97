"""Brings the balances of a database from release 0.1.0 into the books."""

from functools import partial
from uuid import UUID

from refunds.models import Balance
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

AT_A_TIME = 200


def open_balances() -> None:
    """A commit on a payment derives its balances, and gives each its opening entry and case."""
    waiting = Balance.objects.filter(needs_opening=True).order_by("pk")
    while refund_ids := list(waiting.values_list("refund", flat=True)[:AT_A_TIME]):
        commit(partial(_lock, refund_ids))


def _lock(refund_ids: list[UUID], unit: UnitOfWork) -> None:
    unit.lock_refunds(refund_ids)
