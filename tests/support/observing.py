"""Gives the desk evidence that it did not ask for, as a webhook, a sweep or a report would."""

from collections.abc import Collection, Sequence
from datetime import datetime

from refunds.domain.evidence import ObservedRefund, Source
from refunds.models import ProviderRefund
from refunds.store import evidence
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork


def observe(
    *,
    account: str,
    source: Source,
    asked_at: datetime,
    refunds: Sequence[ObservedRefund] = (),
    disputed_payment_ids: Collection[str] = (),
) -> list[ProviderRefund | None]:

    def step(unit: UnitOfWork) -> list[ProviderRefund | None]:
        for payment in unit.payments_named(account, disputed_payment_ids).values():
            payment.record.disputed = True
        return evidence.take(unit, account, refunds, evidence.Origin(source, asked_at))

    return commit(step)
