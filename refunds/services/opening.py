"""Brings the balances of a database from release 0.1.0 into the books."""

from functools import partial
from uuid import UUID

from refunds.domain import balance, debt_entries
from refunds.domain.balance import pays
from refunds.domain.states import State
from refunds.models import Balance
from refunds.store import balances, evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

AT_A_TIME = 200


def open_balances() -> None:
    """A commit on a payment derives its balances, and gives each its opening entry and case."""
    waiting = Balance.objects.filter(needs_opening=True).order_by("pk")
    while refund_ids := list(waiting.values_list("refund", flat=True)[:AT_A_TIME]):
        commit(partial(_open, refund_ids))


def _open(refund_ids: list[UUID], unit: UnitOfWork) -> None:
    unit.lock_refunds(refund_ids)
    for payment in unit.payments:
        for refund in payment.refunds:
            # Its mismatch of amount was closed, which now makes it succeed and so pay a debt.
            proof = payment.proof_of(refund)
            if proof and pays(proof, refund) and refund.state != State.SUCCEEDED:
                debt = balance.Balance(currency=proof.currency, owed=proof.amount_minor)
                for entry in debt_entries.for_opening(debt):
                    balances.post(unit, entry, refund, proof.currency)
                evidence.settle(unit, payment)
