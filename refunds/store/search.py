"""Rewrites a search entry in the commit that changes what it was made from, an erasure included."""

from operator import attrgetter

from refunds.domain.search import searchable
from refunds.models import OutsideSearchEntry, ProviderRefund, Refund, RefundSearchEntry
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

_OF_A_PAYMENT = ("provider_id", "other_id", "customer_name", "customer_email", "customer")
_OF_A_REFUND = (
    *("reference", "order", "payment_reference", "currency"),
    *("customer", "customer_email", "metadata"),
)
_OF_AN_OUTSIDE_REFUND = ("provider_id", "currency")
_ALSO_WATCHED = ("payment_id", "refund_id", "amount_minor")


def update_entries(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    is_payment_changed = unit.changes.touches(payment.record, _OF_A_PAYMENT)

    def is_stale(row: Refund | ProviderRefund, fields: tuple[str, ...]) -> bool:
        return is_payment_changed or unit.changes.touches(row, (*fields, *_ALSO_WATCHED))

    def entry(row: Refund | ProviderRefund, fields: tuple[str, ...]) -> dict[str, str]:
        values = (*attrgetter(*fields)(row), *attrgetter(*_OF_A_PAYMENT)(payment.record))
        return {"words": searchable(*values), "amount": row.money.decimal}

    for refund in payment.refunds:
        if is_stale(refund, _OF_A_REFUND):
            unit.changes.put(RefundSearchEntry(pk=refund.pk, **entry(refund, _OF_A_REFUND)))
    for row in payment.provider_refunds:
        if row.refund_id is None and is_stale(row, _OF_AN_OUTSIDE_REFUND):
            unit.changes.put(OutsideSearchEntry(pk=row.pk, **entry(row, _OF_AN_OUTSIDE_REFUND)))
