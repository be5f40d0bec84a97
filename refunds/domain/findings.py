"""When two people's word about a refund may count. It never counts against the provider's."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from refunds.domain.evidence import Status
from refunds.domain.money import Money

CLOCK_SKEW = timedelta(minutes=10)  # Allowed between a provider's clock and the desk's.


@dataclass(frozen=True, slots=True, kw_only=True)
class NamedRefund:
    """What the desk knows of the provider refund that a finding names."""

    money: Money
    status: str
    created_at: datetime
    is_of_this_payment: bool
    is_for_another_request: bool


def not_made_from(
    quiet_since: datetime, *, quiet_period_seconds: float, report_lag_seconds: float
) -> datetime:
    """When absence starts to mean something: the refund has had time to show, also in a report."""
    return quiet_since + timedelta(seconds=max(quiet_period_seconds, report_lag_seconds))


def why_not_made(
    provider_id: str,
    *,
    money: Money,
    first_sent_at: datetime | None,
    named: NamedRefund | None,
    listed_ids: Collection[str] | None,
    acknowledged_ids: Collection[str],
) -> str | None:
    """Why `provider_id` cannot be the refund that the desk sent.

    `listed_ids` are the payment's refunds in a fresh lookup, or None where there is no lookup.
    `acknowledged_ids` are what the provider itself has answered to this request.
    """
    if acknowledged_ids and provider_id not in acknowledged_ids:
        return f"The provider knows this refund as {min(acknowledged_ids)}, not {provider_id}."
    if named and not named.is_of_this_payment:
        return f"{provider_id} is a refund of another payment."
    if listed_ids is not None and provider_id not in listed_ids:
        return f"The lookup shows no refund {provider_id} of this payment. Check the id."
    if named is None:
        return None
    if named.is_for_another_request:
        return f"{provider_id} belongs to another of the desk's refunds."
    if named.money != money:
        return f"{provider_id} is for {named.money}, not {money}."
    if named.status == Status.FAILED:
        return f"The provider shows that {provider_id} failed."
    if first_sent_at and named.created_at < first_sent_at - CLOCK_SKEW:
        return f"{provider_id} was made before the desk sent this refund."
    return None
