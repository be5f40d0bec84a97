"""The HTTP that all adapters share: paced, bounded in time and size, and sent exactly once."""

import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache
from string import punctuation
from typing import Any
from urllib.parse import quote

import httpcore
import httpx
import orjson

from refunds import __version__
from refunds.domain.evidence import AccountFault
from refunds.providers.clock import ProviderClock, read_date_header
from refunds.providers.connection import Connection
from refunds.providers.wire import Unreadable, plain

MAX_REPLY_BYTES = 8 * 1024 * 1024
MAX_RETRY_AFTER_SECONDS = 3600
_COMMON_HEADERS = {
    "Accept": "application/json",
    "Accept-Encoding": "identity",  # A compressed reply could expand past the size limit.
    "User-Agent": f"refund-desk/{__version__}",
}
_CALL_ERRORS = (
    *(httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProxyError),
    *(httpcore.ProtocolError, httpcore.UnsupportedProtocol),
)
_ORIGIN_AND_TARGET = re.compile(r"([^/]*/*[^/?#]*)([^#]*)")
_parse_origin = lru_cache(httpx.URL)  # Parsing each whole address would add a fifth to a call.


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
        self._last_call.clock = None
        try:
            origin, request = _request(method, url, headers, body)
        except (httpx.InvalidURL, ValueError):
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
            connection = _open(origin)
        connection.network.begin_call(started + seconds)
        try:
            with closing(connection.handle_request(request)) as response:
                answered = {
                    name.decode("latin-1").lower(): value.decode("latin-1")
                    for name, value in response.headers
                }
                self._last_call.clock = read_date_header(answered.get("date", ""))
                content = _read(response, max_bytes or MAX_REPLY_BYTES)
            return Answer(response.status, answered, content)
        except _CALL_ERRORS as error:
            arrived = connection.network.wrote and not isinstance(error, httpcore.ProxyError)
            detail = self._describe(error, arrived=arrived, seconds=seconds)
            raise CallFailed(detail, may_have_arrived=arrived) from None
        finally:
            idle.append(connection)

    def close(self) -> None:
        hosts, self._idle = self._idle, {}
        for idle in hosts.values():
            for connection in idle:
                connection.close()

    def _describe(self, error: Exception, *, arrived: bool, seconds: float) -> str:
        if not arrived:
            # A local protocol error quotes the offending header, which may be a credential.
            local = isinstance(error, httpcore.LocalProtocolError)
            cause = "the request is not valid HTTP" if local else self.scrub(str(error))
            cause = re.sub(r"\[Errno -?\d+\] ", "", cause)
            return f"The provider could not be reached ({cause})."
        if isinstance(error, httpcore.TimeoutException):
            return f"No complete answer in {seconds:.3g} s."
        return "The connection broke before the answer was complete."


def _open(url: httpx.URL) -> Connection:
    try:
        return Connection(url)
    except (ValueError, OSError, httpx.InvalidURL):
        raise CallFailed("HTTPS_PROXY or SSL_CERT_FILE cannot be used as it is set.") from None


def _request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None
) -> tuple[httpx.URL, httpcore.Request]:
    _, start, rest, _ = _ORIGIN_AND_TARGET.split(url, maxsplit=1)
    origin = _parse_origin(start)
    target = quote(f"/{rest.removeprefix('/')}", safe=punctuation)
    length = {} if method == "GET" else {"Content-Length": str(len(body or b""))}
    every = {"Host": origin.netloc.decode(), **_COMMON_HEADERS, **length, **headers}
    return origin, httpcore.Request(
        method,
        httpcore.URL(scheme=origin.scheme, host=origin.raw_host, port=origin.port, target=target),
        headers=[(name.encode("ascii"), value.encode("ascii")) for name, value in every.items()],
        content=body,
    )


def _read(response: httpcore.Response, max_bytes: int) -> bytes:
    content = bytearray()
    for chunk in response.iter_stream():
        content += chunk
        if len(content) > max_bytes:
            detail = f"The answer is larger than {max_bytes // 2**20} MB."
            raise CallFailed(detail, may_have_arrived=True)
    return bytes(content)
