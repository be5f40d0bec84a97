"""The web server: gunicorn, on a socket that `serve` has opened."""

import os
import socket
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from gunicorn.app.base import BaseApplication
from gunicorn.glogging import Logger

from refunds.project.running.processes import longest_call_seconds

THREADS = 8  # Each keeps one database connection.


class _OurLog(Logger):  # type: ignore[misc]
    def setup(self, cfg: Any) -> None:
        self.error_log.propagate = True


class WebServer(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, processes: int) -> None:
        self._options = {
            "bind": f"fd://{os.dup(listener.fileno())}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": THREADS,
            "preload_app": True,
            "keepalive": 75,  # Longer than nginx and the usual load balancers keep theirs.
            "graceful_timeout": int(longest_call_seconds()) + 5,
            "logger_class": _OurLog,
            "control_socket_disable": True,
            "umask": 0o077,
        }
        listener.close()
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIHandler:
        return WSGIHandler()
