"""Joins the records that one payment has under its two ids."""

from refunds.models import Payment
from refunds.transitions import evidence
from refunds.transitions.payment_file import PaymentFile
from refunds.transitions.unit import Unit


def join(unit: Unit, file: PaymentFile) -> None:
    """A read does this too, but a refund that was rejected before its first read never gets one."""
    payment = file.payment
    others = Payment.objects.filter(account=payment.account_id, same_as=None)
    if payment.other_id:
        others = others.filter(provider_id=payment.other_id)
    elif payment.read_at is None and file.capabilities.has_lookup:
        others = others.filter(other_id=payment.provider_id)
    else:
        return
    for pk in others.values_list("pk", flat=True)[:1]:
        if (other := unit.file(pk)) is not file:
            alias, canonical = (other, file) if payment.other_id else (file, other)
            unit.merge(alias, into=canonical)
            evidence.settle(unit, canonical)
