"""The way in for evidence that the desk did not ask for: webhooks, sweeps and reports."""

from collections.abc import Collection, Sequence
from datetime import datetime

from refunds.domain.evidence import SeenRefund, Source
from refunds.models import ProviderRefund
from refunds.transitions import evidence
from refunds.transitions.commit import commit
from refunds.transitions.unit import Unit


def observe(
    *,
    account: str,
    source: Source,
    asked_at: datetime,
    refunds: Sequence[SeenRefund] = (),
    disputed_payment_ids: Collection[str] = (),
) -> list[ProviderRefund | None]:
    """One commit and a fixed number of queries, so pass a page at a time."""

    def step(unit: Unit) -> list[ProviderRefund | None]:
        for file in unit.files_named(account, disputed_payment_ids).values():
            file.payment.disputed = True
        return evidence.take(unit, account, refunds, source=source, asked_at=asked_at)

    return commit(step)
