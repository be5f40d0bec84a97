"""The HTTP that all adapters share: paced, bounded in time and size, and sent exactly once."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any

import orjson

from refunds import __version__
from refunds.domain.evidence import AccountFault
from refunds.providers.clock import ProviderClock, read_date_header
from refunds.providers.wire import Unreadable, plain

if TYPE_CHECKING:
    from refunds.providers.connection import Connection

MAX_REPLY_BYTES = 8 * 1024 * 1024
MAX_RETRY_AFTER_SECONDS = 3600
_BAD_ENVIRONMENT = "HTTPS_PROXY or SSL_CERT_FILE cannot be used as it is set."
_COMMON_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # A compressed reply could expand past the size limit.
    "User-Agent": f"refund-desk/{__version__}",
}


@dataclass(eq=False)
class CallFailed(Exception):
    """Stays inside this package: adapters turn it into a Reply or a FailedLookup."""

    detail: str
    _: KW_ONLY
    may_have_arrived: bool = False
    answer: "Answer | None" = field(default=None, repr=False)
    fault: AccountFault | None = None
    no_such_payment: bool = False
    is_about_one_payment: bool = False

    @property
    def is_forbidden(self) -> bool:
        """The credentials work, but this read is not open to them."""
        return self.answer is not None and self.answer.status in (403, 404)


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # Names in lower case.
    content: bytes

    def json(self) -> Any:
        try:
            return orjson.loads(self.content)
        except orjson.JSONDecodeError:
            raise Unreadable("it is not JSON") from None

    @property
    def fault(self) -> AccountFault | None:
        return AccountFault.CREDENTIALS if self.status in (401, 403) else None

    @property
    def retry_after_seconds(self) -> float | None:
        value = self.headers.get("retry-after")
        if value is None:
            return None
        try:
            seconds = float(value)
        except ValueError:
            try:
                seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
            except (ValueError, TypeError, OverflowError):
                return None
        return None if math.isnan(seconds) else min(max(seconds, 0), MAX_RETRY_AFTER_SECONDS)


def no_deadline() -> float:
    return math.inf


class Http:
    """One account's connections. Safe to share among threads."""

    def __init__(self, *, timeout: float, pace: Callable[[], None], secrets: Iterable[str]) -> None:
        self.timeout = timeout
        self._pace = pace
        self._secrets = sorted(secrets, key=len, reverse=True)
        self._tokens: deque[str] = deque(maxlen=8)
        # A stack for each host. One shared httpx pool would scan every connection on every call.
        self._idle: dict[tuple[str, bytes], list[Connection]] = {}
        self._last_call = threading.local()

    def provider_clock(self) -> ProviderClock | None:
        """From the answer to this thread's last call, if that had one with a date."""
        return getattr(self._last_call, "clock", None)

    def hide(self, secret: str) -> None:
        self._secrets = sorted([secret, *self._secrets], key=len, reverse=True)

    def hide_token(self, token: str) -> None:
        self._tokens.append(token)

    def scrub(self, text: str) -> str:
        """A provider's words, fit to keep: no secret, one line, short."""
        for secret in (*self._tokens.copy(), *self._secrets):
            text = text.replace(secret, "[secret]")
        return plain(text)

    def call(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        seconds_left: Callable[[], float] = no_deadline,
        paced: bool = True,
        max_bytes: int | None = None,
    ) -> Answer:
        """Any whole HTTP reply, whatever its status. Otherwise raises CallFailed."""
        # Here, since every command loads the config's adapters, and few make a call.
        from refunds.providers.connection import BAD_INPUT, CALL_ERRORS, Connection, build_request

        self._last_call.clock = None
        try:
            origin, request = build_request(method, url, {**_COMMON_HEADERS, **headers}, body)
        except BAD_INPUT:
            raise CallFailed("The address or a credential is not valid in a request.") from None
        if paced:
            self._pace()
        started = time.monotonic()  # First, so that a freeze from here on counts against the call.
        seconds = min(self.timeout, seconds_left())
        if seconds <= 0:
            raise CallFailed("The attempt's deadline passed before anything was sent.")
        idle = self._idle.setdefault((origin.scheme, origin.netloc), [])
        try:
            connection = idle.pop()
        except IndexError:
            try:
                connection = Connection(origin)
            except (*BAD_INPUT, OSError):
                raise CallFailed(_BAD_ENVIRONMENT) from None
        connection.network.begin_call(started + seconds)
        try:
            with closing(connection.handle_request(request)) as response:
                answered = {
                    name.decode("latin-1").lower(): value.decode("latin-1")
                    for name, value in response.headers
                }
                self._last_call.clock = read_date_header(answered.get("date", ""))
                content = _read(response.iter_stream(), max_bytes or MAX_REPLY_BYTES)
            return Answer(response.status, answered, content)
        except CALL_ERRORS as error:
            detail = connection.describe(error, seconds=seconds, scrub=self.scrub)
            raise CallFailed(detail, may_have_arrived=connection.may_have_arrived(error)) from None
        finally:
            idle.append(connection)

    def close(self) -> None:
        hosts, self._idle = self._idle, {}
        for idle in hosts.values():
            for connection in idle:
                connection.close()


def _read(chunks: Iterable[bytes], max_bytes: int) -> bytes:
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > max_bytes:
            detail = f"The answer is larger than {max_bytes // 2**20} MB."
            raise CallFailed(detail, may_have_arrived=True)
    return bytes(content)
