"""Keeps the demo, and every process that it forks, on this machine."""

import os
import sys
from typing import Any

LOOPBACK = ("127.0.0.1", "localhost", "::1")


def stay_on_this_machine() -> None:
    for name in list(os.environ):
        # libpq's variables could lead to another database, and a proxy to another host.
        if name.startswith("PG") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["no_proxy"] = "*"  # Or macOS would supply the system's proxy.
    sys.addaudithook(refuse_other_hosts)


def refuse_other_hosts(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if (host.decode() if isinstance(host, bytes) else host) not in LOOPBACK:
        raise PermissionError("The demo reaches no other machine.")
