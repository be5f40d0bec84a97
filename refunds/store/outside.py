"""Announces each change in a refund that was made outside the desk."""

from datetime import UTC

from refunds.domain.events import Topic
from refunds.domain.outside import state_to_announce
from refunds.store import events
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork


def announce_changes(unit: UnitOfWork, payment: PaymentAggregate) -> None:
    for row in payment.provider_refunds:
        if state := state_to_announce(row, announced=row.announced_state):
            row.announced_state = state
            data = {
                "provider_refund_id": row.provider_id,
                "payment": payment.record.provider_id,
                "amount": row.money.decimal,
                "currency": row.currency,
                "failure": row.failure or None,
                "refund": row.refund_id,
                "created_at": row.created_at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
            }
            about = {"about": row.pk, "payment": payment.record.pk}
            events.announce(unit, Topic.OUTSIDE_REFUND, state, data=data, **about)
