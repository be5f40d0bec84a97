"""The stored rows, as far as the rules read them. The models fit these, and explain each field."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Protocol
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
    account_id: str
    payment_reference: str
    reason_code: str
    payment_id: UUID
    customer: str
    customer_email: str
    provider_options: dict[str, Any]
    requested_by_id: int
    on_behalf_of_id: int | None
    on_behalf_of_email: str
    least_approvals: int
    approvals_needed: int
    approvals_given: int
    approved_by: list[str]
    past_limits: list[str]
    approved_at: datetime | None
    concerns: dict[str, str]
    accepted_by: dict[str, Sequence[str]]
    rejected_by: str
    rejection_note: str
    proposed_retraction: str
    void_approvals: int
    state: str
    state_since: datetime
    hold: str
    restore_hold: str
    provider_refund_id: str
    has_succeeded: bool
    attempt_deadline: datetime | None
    first_sent_at: datetime | None
    quiet_since: datetime | None
    replay_until: datetime | None
    batch_id: UUID | None
    next_action_at: datetime | None
    rechecks: int
    follow_until: datetime | None
    waiting_for: str
    failure: str
    rest_of: str
    is_owed: bool

    @property
    def debt(self) -> str: ...
    @property
    def stem(self) -> str: ...


class ProviderRefund(Priced, Protocol):
    provider_id: str
    refund_id: UUID | None
    marker: str
    other_payment: str
    learned_at: datetime
    changed_at: datetime
    status: str
    provider_status: str
    has_succeeded: bool
    last_success_at: datetime | None
    failure_is_final: bool
    by_finding: bool
    overruled: bool
    payment_id: UUID
    is_recent: bool
    is_swept: bool
    is_accepted: bool

    @property
    def is_live(self) -> bool: ...
    @property
    def is_only_in_reports(self) -> bool: ...
    @property
    def is_retracted(self) -> bool: ...


class Adjustment(Protocol):
    id: UUID
    refund_id: UUID
    provider_refund_id: UUID | None
    case_id: UUID | None
    kind: str
    method: str
    external_reference: str
    amount_minor: int
    currency: str
    date: date
    note: str
    undone_minor: int

    @property
    def recorded_by(self) -> object: ...
    @property
    def money(self) -> Money: ...
    @property
    def is_waiting(self) -> bool: ...
    @property
    def standing_minor(self) -> int: ...


class PaymentRecord(Protocol):
    provider_id: str
    read_at: datetime | None
    is_missing: bool
    is_linked: bool
    unlisted_minor: int
    has_unlisted_refunds: bool
    disputed: bool
    customer: str
    customer_email: str
    customer_erased: bool
    choices: list[str]
    lost_refusals: dict[str, str]
    currency: str
    id: UUID

    @property
    def payer(self) -> str: ...
    @property
    def captured(self) -> Money | None: ...


class Case(Protocol):
    id: UUID
    kind: str
    subject: str
    refund_id: UUID | None
    resolution: str
    closing_note: str
    closed_by_id: int | None
    closed_at: datetime | None
    provider_refund_id: UUID | None
    opened_at: datetime

    @property
    def closed_by(self) -> object: ...
    @property
    def seconded_by(self) -> object: ...
    @property
    def money(self) -> Money | None: ...
    @property
    def was_closed_by_hand(self) -> bool: ...
    @property
    def is_open(self) -> bool: ...


class Account(Protocol):
    name: str
    clock_skew_seconds: int
    clock_stepped_at: datetime | None
    restored_at: datetime | None
    last_restored_at: datetime | None
    caught_up_to: datetime | None
    merchant_problem: str
    send_trouble: str
    probe_at: datetime | None
    calm_until: datetime | None
    paused_by: str
    pause_reason: str
    trouble_detail: str
    mode: str
    is_configured: bool

    @property
    def may_send(self) -> bool: ...
    @property
    def trouble(self) -> str: ...
    @property
    def paused(self) -> bool: ...
    @property
    def is_watched(self) -> bool: ...


class MethodAccounts(Protocol):
    @property
    def bank_transfer(self) -> str: ...
    @property
    def store_credit(self) -> str: ...
    @property
    def other(self) -> str: ...


class AccountSettings(Protocol):
    @property
    def payable_account(self) -> str: ...
    @property
    def receivable_account(self) -> str: ...
    @property
    def write_off_account(self) -> str: ...
    @property
    def fees_account(self) -> str: ...
    @property
    def exchange_account(self) -> str: ...
    @property
    def method_accounts(self) -> MethodAccounts: ...
    @property
    def base_url(self) -> str: ...
    @property
    def quiet_period_seconds(self) -> float: ...
    @property
    def replay_window_seconds(self) -> float | None: ...
    @property
    def recheck_seconds(self) -> tuple[float, ...]: ...
    @property
    def pending_overdue_seconds(self) -> float: ...
    @property
    def unsent_overdue_seconds(self) -> float: ...
    @property
    def refunds_account(self) -> str: ...
    @property
    def clearing_account(self) -> str | None: ...
    @property
    def call_timeout_seconds(self) -> float: ...
    @property
    def requests_per_second(self) -> float: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    label: str
    has_lookup: bool
    replay_window_seconds: int  # The provider's key retention, less our margin.
    documents_key_retention: bool  # If not, only an operator replays.
    keeps_own_ledger: bool = False  # If so, the desk posts nothing.
    replay_marker: str = ""  # The provider's name for it.
    why_no_lookup: str = ""  # A sentence for the lookup button.
    report_lag_seconds: int = 0  # With no lookup: how long a refund may take to reach a report.
    lists_changes: bool = False  # Whether `list_changes` works, and so sweeps and `sync`.
    listing_reads_everything: bool = False  # Each walk costs the whole history: sweep rarely.
    rations_reads: bool = False  # A monthly allowance, shared with other software: sweep rarely.
    listing_misses_changes: bool = False  # It goes by a refund's own date: look back daily.
    sub_account_option: str = ""  # The provider option that names an account with its own lists.
    merchant_setting: str = ""  # The setting that a report's rows must name as their merchant.
    # Its own words, in events and reports, for a failure after which it may still pay the refund.
    repairable_failures: tuple[str, ...] = ()
    # Its codes or reasons for refusing a request that the payment could never take.
    mistake_refusals: tuple[str, ...] = ()
    takes_postings: bool = False  # Whether `ledger` gives one.


@dataclass(frozen=True, kw_only=True)
class Tier:
    """One [[approval.tiers]] section. Its amounts are decimal strings."""

    currency: str
    up_to: str | None = None
    approvers: int
    daily_total: str | None = None
