"""Joins the records that one payment has under its two ids."""

from refunds.models import Payment
from refunds.store import evidence
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def join(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    """A read does this too, but a refund that was rejected before its first read never gets one."""
    record = payment.record
    others = Payment.objects.filter(account=record.account_id, same_as=None)
    if record.other_id:
        others = others.filter(provider_id=record.other_id)
    elif record.read_at is None and payment.capabilities.has_lookup:
        others = others.filter(other_id=record.provider_id)
    else:
        return
    for pk in others.values_list("pk", flat=True)[:1]:
        if (other := unit.payment(pk)) is not payment:
            alias, canonical = (other, payment) if record.other_id else (payment, other)
            unit.merge(alias, into=canonical)
            evidence.settle(unit, canonical)
