"""Finds where people have said no to a refund of a payment."""

from refunds.domain.approval import Refusal
from refunds.domain.cases import Resolution
from refunds.domain.states import spoken
from refunds.models import Case
from refunds.store.payment_aggregate import PaymentAggregate

MAX_REJECTIONS_SHOWN = 10  # The newest. Each is copied to every unsent refund of the payment.
_AGAINST_PAYING = (Resolution.PAID_ANOTHER_WAY, Resolution.NOT_OWED)


def refusals_on(payment: PaymentAggregate) -> list[Refusal]:
    """Under any reference. A proposal to close counts until it is withdrawn."""
    rejected = [refund for refund in payment.refunds if refund.rejected_by]
    rejected.sort(key=lambda refund: (refund.state_since, refund.pk))
    rejections = [
        Refusal(
            id=str(refund.pk),
            what=f"{refund.rejected_by} rejected {refund.reference} ({refund.money})",
            note=refund.rejection_note,
        )
        for refund in rejected[-MAX_REJECTIONS_SHOWN:]
    ]
    closings = [
        _of_case(payment, case) for case in payment.cases if case.resolution in _AGAINST_PAYING
    ]
    return closings + rejections


def _of_case(payment: PaymentAggregate, case: Case) -> Refusal:
    name = next((r.reference for r in payment.refunds if r.pk == case.refund_id), "a refund")
    who = " and ".join(str(person) for person in (case.closed_by, case.seconded_by) if person)
    verb = "proposes to close" if case.is_open else "closed"
    return Refusal(
        id=f"{case.pk}-{case.resolution}{'-proposed' if case.is_open else ''}",
        what=f"{who} {verb} {name} ({case.money}) as {spoken(case.resolution)}",
        note=case.closing_note,
    )
