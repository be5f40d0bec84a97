"""What the desk asks of a provider. An adapter uses httpx, and never the ORM."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Concatenate, ParamSpec, TypeVar

from pydantic import SecretStr

from refunds.config.account import AccountSettings
from refunds.domain.evidence import (
    AccountFault,
    FailedLookup,
    ObservedPayment,
    ObservedRefund,
    Outcome,
    Reply,
)
from refunds.domain.merchants import Merchant
from refunds.domain.money import Money
from refunds.domain.rows import Capabilities as Capabilities
from refunds.providers.clock import ProviderClock
from refunds.providers.events import Changes, Cursor, ProviderEvent, WebhookCheck
from refunds.providers.fetching import FetchedReport
from refunds.providers.http import Answer, CallFailed, Http
from refunds.providers.ledger import Ledger
from refunds.providers.permissions import Permission
from refunds.providers.reports import Format
from refunds.providers.wire import Unreadable

Options = Mapping[str, Any]

_SAYING = {
    Outcome.REFUSED: "{label} refused the refund",
    Outcome.NOT_SENT: "{label} did not carry out the request",
    Outcome.UNKNOWN: "{label}'s answer does not show whether it made the refund",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class RefundRequest:
    """The exact request, less credentials. It is stored before it is sent, and replayed as is."""

    url: str
    headers: dict[str, str]
    body: str


class NotFound(CallFailed):
    """The provider's own word that it has no such thing. A proxy's 404 is not."""


class Adapter(ABC):
    """One account's client for its provider. Safe to share among threads.

    A provider's fault comes back as a value, never as an exception.
    """

    capabilities: ClassVar[Capabilities]
    settings_class: ClassVar[type[AccountSettings]]
    report_formats: ClassVar[tuple[type[Format], ...]] = ()  # The first is the main one.
    reports_need: ClassVar[str] = ""  # The permission that fetching takes. Empty: it fetches none.
    announces_reports: ClassVar[bool] = False  # If so it has `fetch_file`, or else `fetch_period`.
    # The options that a reason code stands for. A request's own `provider_options` win.
    options_for_reason: ClassVar[dict[str, Options]] = {}
    request_id_header: ClassVar[str]  # In lower case.
    webhook_acknowledgement: ClassVar[bytes] = b""  # The body of our 200, as text/plain.

    def __init__(self, settings: AccountSettings, *, pace: Callable[[], None]) -> None:
        """`pace` waits for the account's rate limit. It is called before every request."""
        self.settings = settings
        self.pace = pace
        self.http = Http(
            timeout=settings.call_timeout_seconds, pace=pace, secrets=_secrets_of(settings)
        )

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
    def _post(self, request: RefundRequest, seconds_left: Callable[[], float]) -> Answer:
        """Add the credentials, and send."""

    @abstractmethod
    def _judge(self, answer: Answer, request: RefundRequest) -> Reply:
        """What the answer proves about this one call. May raise Unreadable."""

    @abstractmethod
    def _probe(self) -> None:
        """Make a call that moves no money. Raises CallFailed if the credentials do not work."""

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

    def permissions(self) -> tuple[Permission, ...]:
        """Each kind of call that the desk makes, and how to try it. Makes no call itself."""
        return (Permission("make refunds", why_untried="Only a real refund shows that."),)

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

    def fetch_period(
        self, *, since: datetime, until: datetime, earliest: datetime
    ) -> FetchedReport | FailedLookup | None:
        """Settlement data for at most 31 days. None if the provider has none that new yet.

        Its period may end before `until`, and may begin before `since` but not before `earliest`.
        """
        return None

    def fetch_file(self, file_name: str) -> FetchedReport | FailedLookup | None:
        """A report by the name that an event gives. None if the provider has no such file."""
        return None

    @staticmethod
    def file_beside(file_name: str, step: int) -> str:
        """The name of the next report (1) or of the one before (-1), where names follow a rule."""
        return ""

    def ledger(self) -> Ledger | None:
        """The provider's ledger, if it takes postings for refunds made elsewhere."""
        return None

    def link_to(self, *, payment_id: str, refund_id: str) -> str | None:
        """The provider's own page for a refund, where its address is known."""
        return None

    # A provider writes the methods above. Those below are the same for all.

    def send(self, request: RefundRequest, *, seconds_left: Callable[[], float]) -> Reply:
        """Send once, within the call timeout and the attempt's deadline, whichever ends first.

        `seconds_left` is asked last, after pacing and any token: at 0 or less, nothing is sent.
        """
        # Another host need not know the key, and the old one must not get today's credentials.
        if not f"{request.url}/".startswith(f"{self.settings.base_url}/"):
            detail = "The account's base_url has changed since this request was stored."
            return Reply(outcome=Outcome.NOT_SENT, detail=detail)
        try:
            answer = self._post(request, seconds_left)
        except CallFailed as failure:
            return Reply(
                outcome=Outcome.UNKNOWN if failure.may_have_arrived else Outcome.NOT_SENT,
                detail=failure.detail,
                fault=failure.fault,
                retry_after_seconds=failure.answer.retry_after_seconds if failure.answer else None,
            )
        try:
            return self._judge(answer, request)
        except Unreadable as problem:
            return self._error_reply(Outcome.UNKNOWN, answer, message=f"Unreadable: {problem}.")

    def check_credentials(self) -> str | None:
        """Why the credentials do not work, or None if they do. Moves no money."""
        return self.why_read_fails(self._probe)

    def why_read_fails(self, read: Callable[[], object]) -> str | None:
        try:
            read()
        except (CallFailed, Unreadable) as failure:
            return self.failed_lookup(failure).detail
        return None

    def provider_clock(self) -> ProviderClock | None:
        """The provider's time, if the answer to this thread's last call gave it. Makes no call."""
        return self.http.provider_clock()

    def close(self) -> None:
        self.http.close()

    def request_id(self, answer: Answer | None) -> str:
        value = answer.headers.get(self.request_id_header, "") if answer else ""
        return self.http.scrub(value)[:100]

    def failed_lookup(self, failure: CallFailed | Unreadable) -> FailedLookup:
        if isinstance(failure, Unreadable):
            return FailedLookup(
                detail=f"{self.capabilities.label}'s answer could not be read: {failure}."
            )
        return FailedLookup(
            detail=failure.detail,
            no_such_payment=failure.no_such_payment,
            is_about_one_payment=failure.is_about_one_payment,
            fault=failure.fault,
            retry_after_seconds=failure.answer.retry_after_seconds if failure.answer else None,
            request_id=self.request_id(failure.answer),
        )

    def read_failed(
        self, answer: Answer, code: str = "", message: str = "", *, no_such_payment: bool = False
    ) -> CallFailed:
        saying = f"{self.capabilities.label} answered with an error"
        detail = self.explain(saying, answer, code, message)
        return CallFailed(
            detail, answer=answer, fault=answer.fault, no_such_payment=no_such_payment
        )

    def explain(self, saying: str, answer: Answer, code: str, message: str) -> str:
        facts = f"HTTP {answer.status}, {code}" if code else f"HTTP {answer.status}"
        return self.http.scrub(f"{saying} ({facts}). {message}".rstrip())

    def _refund_reply(
        self,
        refund: ObservedRefund,
        answer: Answer,
        *,
        replayed: bool | None = None,
        fault: AccountFault | None = None,
    ) -> Reply:
        body: dict[str, Any] = {
            "id": refund.id,
            "payment": refund.payment_id,
            "marker": refund.marker,
            "amount": refund.money.decimal,
            "currency": refund.money.currency,
            "status": refund.provider_status,
        }
        if replayed is not None:
            body[self.capabilities.replay_marker] = replayed
        return Reply(
            outcome=Outcome.MADE,
            detail=f"{self.capabilities.label} has the refund, as {refund.provider_status}.",
            refund=refund,
            replayed=replayed,
            fault=fault,
            http_status=answer.status,
            request_id=self.request_id(answer),
            body=body,
        )

    def _error_reply(
        self,
        outcome: Outcome,
        answer: Answer,
        *,
        code: str = "",
        message: str = "",
        replayed: bool | None = None,
        fault: AccountFault | None = None,
        request_id: str = "",
    ) -> Reply:
        saying = _SAYING[outcome].format(label=self.capabilities.label)
        said = {"code": code, "message": message}
        return Reply(
            outcome=outcome,
            detail=self.explain(saying, answer, code, message),
            replayed=replayed,
            fault=fault or (answer.fault if outcome is Outcome.NOT_SENT else None),
            retry_after_seconds=answer.retry_after_seconds,
            http_status=answer.status,
            request_id=self.http.scrub(request_id) or self.request_id(answer),
            body={name: self.http.scrub(text) for name, text in said.items() if text},
        )


def _secrets_of(settings: AccountSettings) -> Iterator[str]:
    for _, value in settings:
        for item in value if isinstance(value, tuple) else (value,):
            if isinstance(item, SecretStr):
                yield item.get_secret_value()


A = TypeVar("A", bound=Adapter)
P = ParamSpec("P")
R = TypeVar("R")


def lookup(
    read: Callable[Concatenate[A, P], R],
) -> Callable[Concatenate[A, P], R | FailedLookup]:
    """Lets a read of several calls stop at its first fault, and return it as a value."""

    @functools.wraps(read)
    def guarded(adapter: A, /, *args: P.args, **kwargs: P.kwargs) -> R | FailedLookup:
        try:
            return read(adapter, *args, **kwargs)
        except (CallFailed, Unreadable) as failure:
            return adapter.failed_lookup(failure)

    return guarded


def unless_forbidden(read: Callable[[], R]) -> R | None:
    """For a read that the desk can do without. None if the credentials may not make it."""
    try:
        return read()
    except CallFailed as failure:
        if failure.is_forbidden:
            return None
        raise
