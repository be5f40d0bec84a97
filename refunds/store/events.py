"""Writes events about records other than refunds. `moves.announce` writes a refund's."""

from typing import Any
from uuid import UUID

from refunds.domain.events import TYPES, Topic
from refunds.models import Event
from refunds.store.unit_of_work import UnitOfWork


def announce(
    unit: UnitOfWork, topic: Topic, state: str, *, about: UUID, payment: UUID, data: dict[str, Any]
) -> None:
    """Readers get `data` with the record's `object`, `id`, `account` and `state` added.

    It needs `amount`, `currency`, and a `reference` or a `provider_refund_id`. It is kept for ever,
    so it must hold no customer's name.
    """
    event = Event(
        topic=topic,
        state=state,
        record_id=about,
        payment_id=payment,
        snapshot=data,
        created_at=unit.now,
    )
    if event.type not in TYPES:
        raise ValueError(f"No reader can ask for {event.type}")
    unit.add(event)
