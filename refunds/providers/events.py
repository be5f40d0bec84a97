"""What a provider tells without being asked about one payment: webhooks and account-wide lists."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from refunds.domain.evidence import ObservedRefund, Status
from refunds.domain.money import Money
from refunds.providers.wire import Unreadable

Cursor = Mapping[str, Any]  # Plain JSON, opaque to the caller.


class Verdict(StrEnum):
    GENUINE = "genuine"
    REJECTED = "rejected"  # Answer 4xx and keep nothing.
    UNDECIDED = "undecided"  # It could not be checked now. Answer 5xx, so that it comes again.


@dataclass(frozen=True, slots=True, kw_only=True)
class WebhookCheck:
    verdict: Verdict
    detail: str = ""  # Why it is not genuine.
    event_id: str = ""  # Of a genuine delivery: the same on each repeat, 255 characters at most.


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedDispute:
    id: str
    payment_id: str
    payment_aliases: tuple[str, ...] = ()
    money: Money | None = None
    provider_status: str = ""
    created_at: datetime | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class ProviderEvent:
    """Says that something changed. Without `refund` or `dispute`, only a reason to look up."""

    kind: str  # The provider's own name for the event.
    payment_id: str = ""  # Empty if the event does not say; `refund_id` or `marker` may.
    payment_aliases: tuple[str, ...] = ()
    refund_id: str = ""
    marker: str = ""
    claimed_status: Status | None = None  # Possibly stale. If we hold it already, nothing is new.
    reopened: bool = False  # The claimed status is a way back from success.
    claimed_total: Money | None = None  # All that the payment has had refunded.
    event_id: str = ""  # Of a listed event, to tell it from an earlier one that said the same.
    refund: ObservedRefund | None = None  # With no lookup, the event itself is the evidence.
    contradicts: str = ""  # A `provider_status` that the same refund cannot also have had.
    stops_account: bool = False  # `refund` failed for a cause that would fail the next ones too.
    dispute: ObservedDispute | None = None
    proves_dispute: bool = False  # No lookup shows disputes, so the event itself must count.
    options: Mapping[str, Any] = field(default_factory=dict)  # What a lookup needs to reach it.
    report_name: str = ""  # A settlement report that `Adapter.fetch_file` can now get.
    not_ours: str = ""  # Why it is another merchant's, or another mode's. Nothing else is set.
    unreadable: str = ""  # Why an event that matters could not be read. It needs a person.


@dataclass(frozen=True, slots=True, kw_only=True)
class Changes:
    """One page. It may be empty and still have a `cursor`, and may hold what an earlier one did."""

    refunds: tuple[ObservedRefund, ...] = ()  # As they are now. Some may be older than `since`.
    disputes: tuple[ObservedDispute, ...] = ()
    events: tuple[ProviderEvent, ...] = ()
    cursor: Cursor | None = None  # None after the last page.
    data_ends_at: datetime | None = None  # On the last page, if the lists do not reach the present.
    request_id: str = ""


def refund_event(refund: ObservedRefund, *, kind: str, options: Mapping[str, Any]) -> ProviderEvent:
    """An event shows a refund as it was, so its status is only a claim."""
    return ProviderEvent(
        kind=kind,
        payment_id=refund.payment_id,
        payment_aliases=refund.payment_aliases,
        refund_id=refund.id,
        marker=refund.marker,
        claimed_status=refund.status,
        reopened=refund.reopened,
        options=options,
    )


def unreadable_event(kind: str, problem: Unreadable, *, name: str = "The event") -> ProviderEvent:
    return ProviderEvent(kind=kind, unreadable=f"{name} is unreadable: {problem}.")
