"""The stored rows, as far as the rules read them. The models fit these, and explain each field."""

from datetime import datetime
from typing import Protocol
from uuid import UUID

from refunds.domain.money import Money


class Priced(Protocol):
    id: UUID
    amount_minor: int
    currency: str
    created_at: datetime

    @property
    def money(self) -> Money: ...


class Refund(Priced, Protocol):
    reference: str
    folded_reference: str
    generation: int
    key: str
    state: str
    state_since: datetime
    hold: str
    restore_hold: str
    provider_refund_id: str
    has_succeeded: bool
    attempt_deadline: datetime | None
    first_sent_at: datetime | None
    replay_until: datetime | None


class ProviderRefund(Priced, Protocol):
    provider_id: str
    refund_id: UUID | None
    other_payment: str
    status: str
    has_succeeded: bool
    by_finding: bool
    overruled: bool

    @property
    def is_live(self) -> bool: ...


class PaymentRecord(Protocol):
    provider_id: str
    read_at: datetime | None
    is_missing: bool
    unlisted_minor: int
    disputed: bool

    @property
    def captured(self) -> Money | None: ...


class Case(Protocol):
    id: UUID
    kind: str
    subject: str
    refund_id: UUID | None
    resolution: str
    closed_at: datetime | None


class Account(Protocol):
    name: str
    clock_skew_seconds: int

    @property
    def may_send(self) -> bool: ...


class AccountSettings(Protocol):
    @property
    def base_url(self) -> str: ...
    @property
    def replay_window_seconds(self) -> float | None: ...


class Capabilities(Protocol):
    @property
    def label(self) -> str: ...
    @property
    def has_lookup(self) -> bool: ...
    @property
    def documents_key_retention(self) -> bool: ...
