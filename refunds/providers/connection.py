"""One kept-alive connection with a total deadline. httpx's own timeouts restart with each read."""

import contextlib
import functools
import re
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote

import httpcore
import httpx

from refunds.config.fields import is_loopback

KEEP_ALIVE_SECONDS = 15
BAD_INPUT = (ValueError, httpx.InvalidURL)
CALL_ERRORS = (
    *(httpcore.NetworkError, httpcore.TimeoutException, httpcore.ProxyError),
    *(httpcore.ProtocolError, httpcore.UnsupportedProtocol),
)
_ORIGIN_AND_TARGET = re.compile(r"([^/]*/*[^/?#]*)([^#]*)")
_LEFT_AS_TYPED = "!$%&'()*+,/:;=?@[\\]^|"  # As httpx leaves them.
# Parsing each whole address would add a fifth to a call.
_parse_origin = functools.lru_cache(httpx.URL)
_ssl_context_lock = threading.Lock()
_make_ssl_context = functools.cache(httpx.create_ssl_context)


def ssl_context() -> ssl.SSLContext:
    """One for the process: each costs tens of milliseconds and about a megabyte."""
    with _ssl_context_lock:
        return _make_ssl_context()


def build_request(
    method: str, url: str, headers: Mapping[str, str], body: bytes | None
) -> tuple[httpx.URL, httpcore.Request]:
    _, start, rest, _ = _ORIGIN_AND_TARGET.split(url, maxsplit=1)
    origin = _parse_origin(start)
    target = quote(f"/{rest.removeprefix('/')}", safe=_LEFT_AS_TYPED)
    length = {} if method == "GET" else {"Content-Length": str(len(body or b""))}
    every = {"Host": origin.netloc.decode(), **length, **headers}
    return origin, httpcore.Request(
        method,
        httpcore.URL(scheme=origin.scheme, host=origin.raw_host, port=origin.port, target=target),
        headers=[(name.encode("ascii"), value.encode("ascii")) for name, value in every.items()],
        content=body,
    )


class Connection(httpcore.ConnectionPool):
    """Serves one call at a time. httpcore, the core of httpx, neither retries nor redirects."""

    def __init__(self, origin: httpx.URL) -> None:
        self.network = _Network()
        super().__init__(
            ssl_context=ssl_context() if origin.scheme == "https" else None,
            proxy=_proxy_for(origin),
            max_connections=1,
            keepalive_expiry=KEEP_ALIVE_SECONDS,
            network_backend=self.network,
        )

    def may_have_arrived(self, error: Exception) -> bool:
        return self.network.wrote and not isinstance(error, httpcore.ProxyError)

    def describe(self, error: Exception, *, seconds: float, scrub: Callable[[str], str]) -> str:
        if not self.may_have_arrived(error):
            # A local protocol error quotes the offending header, which may be a credential.
            local = isinstance(error, httpcore.LocalProtocolError)
            cause = "the request is not valid HTTP" if local else scrub(str(error))
            cause = re.sub(r"\[Errno -?\d+\] ", "", cause)
            return f"The provider could not be reached ({cause})."
        if isinstance(error, httpcore.TimeoutException):
            return f"No complete answer in {seconds:.3g} s."
        return "The connection broke before the answer was complete."


def _proxy_for(url: httpx.URL) -> httpcore.Proxy | None:
    address = None if is_loopback(url.host) else urllib.request.getproxies().get("https")
    if not address or urllib.request.proxy_bypass(url.host):
        return None
    proxy = httpx.Proxy(address if "://" in address else f"http://{address}")
    if proxy.url.scheme not in ("http", "https"):
        raise ValueError("only HTTP proxies are supported")
    return httpcore.Proxy(str(proxy.url), auth=proxy.raw_auth)


class _Network(httpcore.SyncBackend):
    """Gives every step of a call only the time that the call has left."""

    deadline = 0.0
    wrote = False

    def begin_call(self, deadline: float) -> None:
        self.deadline = deadline
        self.wrote = False

    def time_left(self, timeout_error: type[Exception]) -> float:
        left = self.deadline - time.monotonic()
        if left <= 0:
            raise timeout_error("timed out")
        return left

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        *others, last = self._resolve(host, port)
        for address in others:
            # Half, so that a dead address leaves time for the next.
            share = self.time_left(httpcore.ConnectTimeout) / 2
            with contextlib.suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return _Stream(super().connect_tcp(address, port, share), self)
        left = self.time_left(httpcore.ConnectTimeout)
        return _Stream(super().connect_tcp(last, port, left), self)

    def _resolve(self, host: str, port: int) -> list[str]:
        """The system's resolver takes no timeout, so it runs in a thread that can be left."""
        found: Future[list[str]] = Future()

        def resolve() -> None:
            try:
                records = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
                found.set_result([str(record[4][0]) for record in records])
            except (OSError, UnicodeError) as error:
                found.set_exception(httpcore.ConnectError(str(error)))

        threading.Thread(target=resolve, daemon=True).start()
        try:
            return found.result(self.time_left(httpcore.ConnectTimeout))
        except TimeoutError:
            raise httpcore.ConnectTimeout("the name lookup timed out") from None


class _Stream(httpcore.NetworkStream):
    """Holds a request back until its reply is awaited, so that it leaves in one write."""

    def __init__(self, stream: httpcore.NetworkStream, network: _Network) -> None:
        self._stream = stream
        self._network = network
        self._unsent = b""

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._unsent += buffer

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        if self._unsent:
            request, self._unsent = self._unsent, b""
            left = self._network.time_left(httpcore.WriteTimeout)
            self._network.wrote = True
            self._stream.write(request, left)
        return self._stream.read(max_bytes, self._network.time_left(httpcore.ReadTimeout))

    def start_tls(
        self,
        ssl_context: ssl.SSLContext,
        server_hostname: str | None = None,
        timeout: float | None = None,
    ) -> httpcore.NetworkStream:
        self._network.wrote = False  # Whatever left so far was for a proxy.
        left = max(self._network.deadline - time.monotonic(), 0.001)
        return _Stream(self._stream.start_tls(ssl_context, server_hostname, left), self._network)

    def close(self) -> None:
        self._stream.close()

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)
