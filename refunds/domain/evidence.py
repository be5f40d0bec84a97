"""What a provider showed, in the desk's own terms. Adapters produce these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any

from refunds.domain.money import Money


class Status(StrEnum):
    """Of a refund at the provider. A status that an adapter does not know is pending."""

    PENDING = "pending"
    SUCCEEDED = "succeeded"
    FAILED = "failed"


class Source(StrEnum):
    REPLY = "reply"
    REPLAY = "replay"
    LOOKUP = "lookup"
    WEBHOOK = "webhook"
    SWEEP = "sweep"
    REPORT = "report"
    FINDING = "finding"


class AccountFault(StrEnum):
    """A fault of the whole account, not of one refund."""

    CREDENTIALS = "credentials"
    BALANCE = "balance"
    RESTRICTED = "restricted"
    OUTAGE = "outage"


class Outcome(StrEnum):
    """What one call proves about itself. It never speaks for an earlier attempt."""

    MADE = "made"
    REFUSED = "refused"
    NOT_SENT = "not_sent"  # It had no effect, and the same key may be sent again.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedRefund:
    id: str
    payment_id: str  # The canonical one, as far as this evidence shows it.
    payment_aliases: tuple[str, ...] = ()
    marker: str = ""  # What stands where the desk puts its key.
    money: Money
    status: Status
    provider_status: str = ""  # The provider's own word.
    reopened: bool = False  # A status to which the provider documents a way back from success.
    failure: str = ""
    failure_is_final: bool = False  # Of a repairable failure: the provider says it will not try.
    trace_number: str = ""
    created_at: datetime | None = None
    changed_at: datetime | None = None  # When it reached this status, if the provider says.
    # A report's first debit. It may be dated after a failure that in truth followed it.
    is_first_debit: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservedPayment:
    """A payment with every refund that the provider lists for it."""

    id: str  # Canonical: the same whichever of its ids was asked for.
    aliases: tuple[str, ...] = ()
    refunds: tuple[ObservedRefund, ...] = ()
    captured: Money | None = None  # None: only refunds were read, so the fields below say nothing.
    unlisted_minor: int = 0  # Refunded by the payment's own total, beyond all of `refunds`.
    has_unlisted_refunds: bool = False  # It has refunds, but nothing says which or how much.
    not_refunds: tuple[str, ...] = ()  # Ids that it lists as refunds, but that repay no customer.
    customer: str = ""  # The provider's id for the payer.
    customer_name: str = ""
    customer_email: str = ""
    disputed: bool = False
    choices: tuple[str, ...] = ()  # The provider options that a refund of this payment must state.
    request_id: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    """What came back from one send or replay."""

    outcome: Outcome
    detail: str = ""  # A sentence for finance staff: "No answer in 30 s."
    refund: ObservedRefund | None = None  # Present exactly when the outcome is MADE.
    replayed: bool | None = None  # The provider's replay marker; None where it has none.
    fault: AccountFault | None = None
    retry_after_seconds: float | None = None
    http_status: int | None = None
    request_id: str = ""
    # Chosen fields only. It is kept for ever, so no secret, card data, name or email.
    body: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True, kw_only=True)
class FailedLookup:
    """A read that did not get to its end. It is never a miss."""

    detail: str
    no_such_payment: bool = False  # The provider itself said so; a proxy's 404 does not count.
    is_about_one_payment: bool = False  # The account's other payments can be read.
    fault: AccountFault | None = None
    retry_after_seconds: float | None = None
    request_id: str = ""
