"""What a provider's dialect supplies: its routes, its errors, its webhooks and its report."""

import base64
import csv
import io
import time
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, ClassVar
from urllib.parse import parse_qsl

import orjson

from refunds.simulator.amounts import Units
from refunds.simulator.books import Change, Payment, Refund
from refunds.simulator.processor import Processor
from refunds.simulator.wire import Request, Response, json_response

CLIENT_ID = "simulated-client"


class NotSupported(ValueError):
    """This provider has no such thing."""


class Refusal(Exception):
    """Ends a call with the provider's own error body. Nothing is stored under the key."""

    def __init__(self, status: int, code: str = "", message: str = "") -> None:
        self.status, self.code, self.message = status, code, message


@dataclass(frozen=True, slots=True)
class Result:
    """What a write did, as it is stored under its key."""

    response: Response
    refund: Refund | None = None


@dataclass(frozen=True, slots=True)
class Write:
    """A request for a refund. `replay` is given the first result, and whether we are the same."""

    key: str
    fingerprint: object
    run: Callable[[], Result]
    replay: Callable[[Result, bool], Response]


@dataclass(frozen=True, slots=True)
class Call:
    """A request that has been understood, and not yet run."""

    kind: str
    action: Callable[[], Response] | Write
    payment: Payment | None = None
    page: int = 1
    operation: str = ""

    @property
    def payment_id(self) -> str | None:
        return self.payment.id if self.payment else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Webhook:
    headers: dict[str, str]
    body: bytes
    type: str
    payment_id: str
    refund_id: str | None


@dataclass(slots=True, kw_only=True)
class LedgerEntry:
    id: str
    ik: str
    type: str
    posted_by: str  # "provider", or "client" for one that came over the API.
    posted: datetime
    created: datetime
    payment_id: str | None = None
    amount_minor: int = 0
    content: dict[str, Any] = field(default_factory=dict)
    reverses: str | None = None
    reversed_by: str | None = None
    reversal_position: int = 1


class Dialect(ABC):
    name: ClassVar[str]
    key_retention: ClassVar[timedelta]
    already_refunded: ClassVar[tuple[int, str]]
    key_in_use: ClassVar[tuple[int, str]]
    keeps_500: ClassVar[bool] = False  # Whether a key still answers 500 once its refund exists.
    units: ClassVar[Units] = Units({})
    currencies: ClassVar[frozenset[str] | None] = None
    # Of: lookup, disputes, report, ledger, connect, requires_action, second_id.
    features: ClassVar[frozenset[str]]

    def __init__(self, processor: Processor, *, url: str) -> None:
        self.processor = processor
        self.books = processor.books
        self.now = processor.now
        self.url = url
        self.secret = self.random_hex(32)
        self.merchant_number = zlib.crc32(self.secret.encode())
        self.tokens: dict[str, float] = {}

    @abstractmethod
    def account_config(self) -> dict[str, Any]: ...

    @abstractmethod
    def new_id(self, kind: str) -> str:
        """An id for a "payment", "refund" or "event"."""

    @abstractmethod
    def other_id_for(self, payment_id: str) -> str: ...

    @abstractmethod
    def route(self, request: Request) -> Call: ...

    @abstractmethod
    def is_authorised(self, request: Request, call: Call) -> bool: ...

    @abstractmethod
    def error(self, refusal: Refusal, call: Call) -> Response: ...

    @abstractmethod
    def webhook(
        self, change: Change, *, other_merchant: bool = False, live: bool = False
    ) -> Webhook | None:
        """Signed at this moment. None if the provider says nothing of such a change."""

    def report(self, start: datetime, end: datetime) -> str:
        raise NotSupported(f"{self.name} has no settlement report.")

    def ledger_entries(self) -> list[LedgerEntry]:
        raise NotSupported(f"{self.name} keeps no ledger.")

    def payment_added(self, payment: Payment) -> None:
        return None

    def changed(self, change: Change) -> None:
        return None

    def random_hex(self, digits: int) -> str:
        return f"{self.processor.ids.getrandbits(4 * digits):0{digits}x}"

    def issue_token(self, request: Request, lifetime: int) -> Response:
        if form(request.body).get("grant_type") != "client_credentials":
            return json_response(400, {"error": "unsupported_grant_type"})
        token = self.random_hex(40)
        # Real time, as a client counts it: moving the simulator's clock expires no token.
        self.tokens[token] = time.monotonic() + lifetime
        grant = {"access_token": token, "expires_in": lifetime, "token_type": "Bearer"}
        return json_response(200, grant)

    def passes_oauth(self, request: Request, call: Call) -> bool:
        """The client's credentials buy a token, and every other call needs a live one."""
        given = request.headers.get("authorization", "")
        if call.kind == "token":
            return given == basic_auth(CLIENT_ID, self.secret)
        scheme, _, token = given.partition(" ")
        return scheme == "Bearer" and self.tokens.get(token, 0) > time.monotonic()


def refused(refusal: Refusal) -> Call:
    """A call that can only be refused, once its credentials have been checked."""

    def action() -> Response:
        raise refusal

    return Call("other", action)


def basic_auth(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def form(encoded: bytes | str) -> dict[str, str]:
    text = encoded.decode(errors="replace") if isinstance(encoded, bytes) else encoded
    return dict(parse_qsl(text, keep_blank_values=True))


def json_object(body: bytes, refusal: Refusal) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(given := orjson.loads(body), dict):
            return given
    raise refusal


def whole_number(text: str, refusal: Refusal) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 19):
        raise refusal
    return int(text)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def webhook_for(change: Change, type: str, body: bytes, headers: dict[str, str]) -> Webhook:
    return Webhook(
        headers={"Content-Type": "application/json", **headers},
        body=body,
        type=type,
        payment_id=change.payment.id,
        refund_id=change.refund.id if change.refund else None,
    )
