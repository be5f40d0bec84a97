"""A web process: waitress, on a socket that `serve` has opened.

waitress gives a request a thread only once all of it has arrived, and buffers the reply, so a
client that stalls holds no thread.
"""

import logging
import resource
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import WSGITask

from refunds.project.running.processes import Stop, longest_call_seconds

THREADS = 8  # Each keeps one database connection.
MAX_CONNECTIONS = 2000
FILES_PER_CONNECTION = 4  # Its socket, its buffers on disk, and room for the desk's own files.
MAX_BODY_BYTES = 2**30  # As in deploy/nginx.conf. Below it, each address has a limit of its own.
SILENT_SECONDS = 75  # Longer than nginx and the usual load balancers keep an idle connection.
STALLED_SECONDS = 2  # While stopping, nobody waits for a client that is silent this long.
TICK_SECONDS = 0.2


class _Django(WSGIHandler):
    def __call__(self, environ: Any, start_response: Any) -> Iterable[bytes]:  # type: ignore[override]
        response = super().__call__(environ, start_response)
        if environ["REQUEST_METHOD"] != "HEAD":
            return response
        response.close()  # Django and waitress each leave it to the other to drop the body.
        return []


class _Task(WSGITask):  # type: ignore[misc]
    wrote_header: bool

    def write(self, data: bytes) -> None:
        """Headers and body leave together. If we died between them, a proxy could not retry."""
        if self.wrote_header or not self.has_body or len(data) != self.content_length:
            super().write(data)
            return
        self.channel.write_soon(self.build_response_header() + data)
        self.wrote_header, self.content_bytes_written = True, len(data)


class _Channel(HTTPChannel):  # type: ignore[misc]
    task_class = _Task


def run(listener: socket.socket, beat: Callable[[], None]) -> None:
    stop = Stop()
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A line for each waiting request.
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # waitress never drops a client that stops reading.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENT_SECONDS * 1000)
    Adjustments.listen = []  # Or waitress resolves its default address, though it has our socket.
    sockets: dict[int, Any] = {}
    server = create_server(
        _Django(),
        map=sockets,
        sockets=[listener],
        backlog=2048,
        threads=THREADS,
        connection_limit=_connection_limit(),
        channel_timeout=SILENT_SECONDS,
        cleanup_interval=5,
        asyncore_use_poll=True,
        recv_bytes=64 * 1024,
        max_request_header_size=64 * 1024,
        max_request_body_size=MAX_BODY_BYTES,
        outbuf_high_watermark=MAX_BODY_BYTES,  # Past this, a slow download holds its thread.
        clear_untrusted_proxy_headers=False,  # Django's settings say which of them count.
    )
    server.channel_class = _Channel
    while not stop.is_set():
        beat()
        _turn(sockets)
    _finish_requests(server, sockets)


def _turn(sockets: dict[int, Any]) -> None:
    wasyncore.loop(TICK_SECONDS, use_poll=True, map=sockets, count=1)


def _finish_requests(server: Any, sockets: dict[int, Any]) -> None:
    """waitress's own stop would drop waiting requests and unsent replies."""
    wasyncore.dispatcher.close(server)  # Only the listener: its threads still wake the loop.
    deadline = time.monotonic() + longest_call_seconds() + 5
    while server.active_channels and time.monotonic() < deadline:
        _turn(sockets)
        for channel in list(server.active_channels.values()):
            is_midway = channel.request or channel.total_outbufs_len
            is_moving = time.time() - channel.last_activity < STALLED_SECONDS
            if not (channel.requests or (is_midway and is_moving)):
                channel.handle_close()
    # A request whose client has left may still be running.
    server.task_dispatcher.shutdown(timeout=max(0, deadline - time.monotonic()))


def _connection_limit() -> int:
    """Raises the limit on open files first, which is often 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS * FILES_PER_CONNECTION
    files = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files // FILES_PER_CONNECTION
