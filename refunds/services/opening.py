"""Derives what a database from release 0.1.0 lacks: balances, and the copies on open cases."""

from functools import partial
from uuid import UUID

from more_itertools import chunked

from refunds.models import Balance, Case
from refunds.store import balances, evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

AT_A_TIME = 200


def open_balances() -> None:
    """A commit on a payment derives its balances, and gives each its opening entry and case."""
    waiting = Balance.objects.filter(needs_opening=True).order_by("pk")
    while refund_ids := list(waiting.values_list("refund", flat=True)[:AT_A_TIME]):
        commit(partial(_open, refund_ids))


def copy_onto_cases() -> None:
    cases = Case.objects.filter(closed_at=None, recorded_step="")
    for some in chunked(set(cases.values_list("payment", flat=True)), AT_A_TIME):
        commit(partial(UnitOfWork.lock_payments, payment_pks=some))


def _open(refund_ids: list[UUID], unit: UnitOfWork) -> None:
    unit.lock_refunds(refund_ids)
    for payment in unit.payments:
        # 0.1.0 left a refund unpaid after people had accepted the amount that the provider made.
        if any(row.is_accepted and row.refund_id for row in payment.provider_refunds):
            balances.review(unit, payment)  # Opens the debt that the payment is then set against.
            evidence.settle(unit, payment)
