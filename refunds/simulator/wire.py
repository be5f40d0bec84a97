"""A small HTTP/1.1 server on loopback that can misbehave below the level a framework exposes."""

import io
import selectors
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import responses
from typing import Any, Literal

import orjson

HOST = "127.0.0.1"
MAX_LINE_BYTES = 16_384
MAX_HEADERS = 100
MAX_BODY_BYTES = 16_000_000
DRIP_SECONDS_PER_BYTE = 0.05

Json = dict[str, Any]
Delivery = Literal["whole", "dropped", "truncated", "dripping", "hanging", "hanging_body"]


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]  # Names in lower case.
    body: bytes


@dataclass(frozen=True, slots=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    content_type: str = "application/json"
    delivery: Delivery = "whole"


def json_response(status: int, content: Any, headers: dict[str, str] | None = None) -> Response:
    return Response(status, orjson.dumps(content), headers or {})


class Listener:
    """One port, with a thread for each connection. It can stop listening and start again."""

    def __init__(self, handle: Callable[[Request], Response], port: int = 0) -> None:
        self._handle = handle
        self._connections: set[socket.socket] = set()
        self._socket = _bind(port)
        self._acceptor: tuple[threading.Thread, socket.socket] | None = None
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{HOST}:{self.port}"

    def listen(self) -> None:
        if self._acceptor:
            return
        if self._socket.fileno() == -1:
            self._socket = _bind(self.port)
        self._socket.listen(1024)
        alarm, waker = socket.socketpair()
        thread = threading.Thread(target=self._accept, args=(alarm,), daemon=True)
        self._acceptor = thread, waker
        thread.start()

    def refuse(self) -> None:
        self.close()
        if sys.platform == "linux":  # There, a bound port refuses callers and stays ours.
            self._socket = _bind(self.port)

    def close(self) -> None:
        if self._acceptor:
            thread, waker = self._acceptor
            self._acceptor = None
            waker.close()
            thread.join()
        self._socket.close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _accept(self, alarm: socket.socket) -> None:
        with alarm, selectors.DefaultSelector() as selector:
            selector.register(alarm, selectors.EVENT_READ)
            selector.register(self._socket, selectors.EVENT_READ)
            while all(key.fileobj is not alarm for key, _ in selector.select()):
                with suppress(ConnectionError):
                    connection, _ = self._socket.accept()
                    self._connections.add(connection)
                    threading.Thread(target=self._serve, args=(connection,), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        try:
            with connection, connection.makefile("rb") as stream, suppress(OSError):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while self._exchange(connection, stream):
                    pass
        finally:
            self._connections.discard(connection)

    def _exchange(self, connection: socket.socket, stream: io.BufferedReader) -> bool:
        """Answer one request, and say whether the connection stays open."""
        try:
            request = _read(stream)
        except ValueError as error:
            _write(connection, Response(400, str(error).encode(), content_type="text/plain"))
            return False
        if request is None:
            return False
        response = self._handle(request)
        _write(connection, response)
        return response.delivery == "whole" and request.headers.get("connection") != "close"


def _bind(port: int) -> socket.socket:
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        server.bind((HOST, port))
    except OSError:
        server.close()
        raise
    return server


def _read(stream: io.BufferedReader) -> Request | None:
    """None if the caller went away, also in the middle of a request."""
    lines: list[str] = []
    while (line := stream.readline(MAX_LINE_BYTES)) != b"\r\n":
        if not line:
            return None
        if len(line) == MAX_LINE_BYTES or len(lines) > MAX_HEADERS:
            raise ValueError("The request's head is too large.")
        lines.append(line.decode("latin-1"))
    if not lines or len(first := lines[0].split()) != 3:
        raise ValueError("This is not an HTTP request.")
    pairs = (header.partition(":") for header in lines[1:])
    headers = {name.lower(): value.strip() for name, _, value in pairs}
    length = int(headers.get("content-length", 0))
    if "transfer-encoding" in headers or not 0 <= length <= MAX_BODY_BYTES:
        raise ValueError(f"A body needs a Content-Length of at most {MAX_BODY_BYTES}.")
    body = stream.read(length)
    path, _, query = first[1].partition("?")
    return Request(first[0], path, query, headers, body) if len(body) == length else None


def _write(connection: socket.socket, response: Response) -> None:
    body = response.body
    extra = "".join(f"{name}: {value}\r\n" for name, value in response.headers.items())
    head = (
        f"HTTP/1.1 {response.status} {responses.get(response.status, 'Unknown')}\r\n"
        "Server: refund-simulator\r\n"  # So that `rehearse` knows that no money is real.
        f"Content-Type: {response.content_type}\r\nContent-Length: {len(body)}\r\n{extra}\r\n"
    ).encode("latin-1")
    match response.delivery:
        case "whole":
            connection.sendall(head + body)
        case "truncated":
            connection.sendall(head + body[: len(body) // 2])
        case "hanging":
            connection.recv(1)  # Returns when either side gives up.
        case "hanging_body":
            connection.sendall(head)
            connection.recv(1)
        case "dripping":
            connection.sendall(head)
            connection.settimeout(DRIP_SECONDS_PER_BYTE)
            for byte in body:
                connection.sendall(bytes([byte]))
                with suppress(TimeoutError):
                    connection.recv(1)
                    return
