"""What the desk asks of a provider. An adapter uses httpx, and never the ORM."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from refunds.config.account import AccountSettings
from refunds.domain.evidence import FailedLookup, ObservedPayment, Reply
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.providers.clock import ProviderClock
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.ledger import Ledger
from refunds.providers.reports import Format

Options = Mapping[str, Any]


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
    listing_misses_changes: bool = False  # It goes by a refund's own date: look back daily.
    sub_account_option: str = ""  # The provider option that names an account with its own lists.
    merchant_setting: str = ""  # The setting that a report's rows must name as their merchant.
    takes_postings: bool = False  # Whether `ledger` gives one.


@dataclass(frozen=True, slots=True, kw_only=True)
class RefundRequest:
    """The exact request, less credentials. It is stored before it is sent, and replayed as is."""

    url: str
    headers: dict[str, str]
    body: str


class Adapter(ABC):
    """One account's client for its provider. Safe to share among threads.

    A provider's fault comes back as a value, never as an exception.
    """

    capabilities: ClassVar[Capabilities]
    settings_class: ClassVar[type[AccountSettings]]
    report_formats: ClassVar[tuple[type[Format], ...]] = ()  # The first is the main one.
    webhook_acknowledgement: ClassVar[bytes] = b""  # The body of our 200, as text/plain.

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        """`pace` waits for the account's rate limit. It is called before every request."""
        self.settings = settings
        self.pace = pace

    @classmethod
    @abstractmethod
    def validate(cls, *, payment_id: str, money: Money, options: Options) -> None:
        """Raise InvalidInput, naming the field, for what this provider cannot take exactly."""

    @abstractmethod
    def build_request(
        self, *, key: str, payment_id: str, money: Money, options: Options
    ) -> RefundRequest:
        """Makes no call, and gives the same bytes for the same arguments."""

    @abstractmethod
    def send(self, request: RefundRequest, *, seconds_left: Callable[[], float]) -> Reply:
        """Send once, within the call timeout and the attempt's deadline, whichever ends first.

        `seconds_left` is asked last, after pacing and any token: at 0 or less, nothing is sent.
        """

    def read_payment(
        self,
        payment_id: str,
        *,
        options: Options,
        known_refund_ids: Collection[str] = (),
        until_key: str = "",
    ) -> ObservedPayment | FailedLookup:
        """Read a payment and all of its refunds, through every page.

        A known refund that the list lacks is fetched by id, where the provider can. If a listed
        refund carries `until_key`, the payment itself may go unread, to spare a call.
        """
        return FailedLookup(detail=self.capabilities.why_no_lookup)

    @abstractmethod
    def check_credentials(self) -> str | None:
        """Why the credentials do not work, or None if they do. Moves no money."""

    def identify(self, *, now: datetime) -> Merchant | FailedLookup | None:
        """Whose money these credentials move. None where they may not read that."""
        return None

    @abstractmethod
    def verify_webhook(
        self, body: bytes, headers: Mapping[str, str], *, now: datetime
    ) -> WebhookCheck:
        """Check a delivery's signature on its raw bytes. Header names may be in any case."""

    @abstractmethod
    def read_webhook(self, body: bytes) -> tuple[ProviderEvent, ...]:
        """What a verified body says. Makes no call. An event that we do not use gives nothing."""

    def list_changes(
        self, *, since: datetime, cursor: Cursor | None, options: Options, now: datetime
    ) -> Changes | FailedLookup:
        """One page of the refunds and disputes that are new or changed, account-wide.

        Pass each page's cursor back with the same `since`; a failed page can be asked for again.
        `options` are an event's or a refund's, to walk the sub-account that they name.
        `now` is the desk's time.
        """
        return FailedLookup(detail=f"{self.capabilities.label} has no call that lists refunds.")

    def provider_clock(self) -> ProviderClock | None:
        """The provider's time, if the answer to this thread's last call gave it. Makes no call."""
        return None

    def ledger(self) -> Ledger | None:
        """The provider's ledger, if it takes postings for refunds made elsewhere."""
        return None

    def link_to(self, *, payment_id: str, refund_id: str) -> str | None:
        """The provider's own page for a refund, where its address is known."""
        return None

    @abstractmethod
    def close(self) -> None:
        """Drop kept-alive connections."""
