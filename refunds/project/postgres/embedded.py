"""A desk process's share in the embedded server. See `supervisor` for who stops it."""

import atexit
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psycopg

from refunds.domain.errors import DeskError
from refunds.project.postgres import programs, supervisor

DATABASE = "postgres"
MAX_SOCKET_PATH_BYTES = 100
START_SECONDS = 300  # Recovery after a crash can take minutes.
STOP_SECONDS = 60
POLL_SECONDS = 0.03


class Server:
    def __init__(self, home: Path) -> None:
        self.directory = home / "postgres"
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self._guard = threading.Lock()
        self._share: int | None = None
        self._holder = 0
        self._host = self.data
        self._supervisor: subprocess.Popen[bytes] | None = None

    def attach(self) -> str:
        """Keep the server running until this process ends. Returns the host to connect to."""
        with self._guard:
            if self._share is None:
                self._take_share()
                self._start()
            elif self._is_free("keeper.lock", fcntl.LOCK_SH):
                self._start()
        return str(self._host)

    def release(self) -> None:
        """Give up our share and, if it was the last, wait until the server has stopped."""
        if self._share is None or self._holder != os.getpid():
            return
        os.close(self._share)
        self._share = None
        if self._host != self.data:
            shutil.rmtree(self._host.parent, ignore_errors=True)
        deadline = time.monotonic() + STOP_SECONDS
        while self.directory.exists() and time.monotonic() < deadline:
            if self._is_free("keeper.lock", fcntl.LOCK_SH) or self._has_users():
                break
            time.sleep(POLL_SECONDS)

    def _take_share(self) -> None:
        self.directory.mkdir(mode=0o700, exist_ok=True)
        self._share = os.open(self.directory / "users.lock", os.O_RDONLY | os.O_CREAT, 0o600)
        fcntl.flock(self._share, fcntl.LOCK_SH)  # Waits for a shutdown in progress.
        self._holder = os.getpid()
        atexit.register(self.release)
        self._host = self.data
        socket = os.fsencode(self.data / supervisor.SOCKET)
        if len(socket) > MAX_SOCKET_PATH_BYTES or b"," in socket:  # libpq splits at commas.
            self._host = Path(tempfile.mkdtemp(prefix="refund-desk-", dir="/tmp")) / "data"
            self._host.symlink_to(self.data)

    def _start(self) -> None:
        started = False
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            with self._lock_file("keeper.lock") as post:
                if supervisor.try_lock(post, fcntl.LOCK_EX):
                    if started:
                        break
                    self._appoint_supervisor(post)
                    started = True
            if self._accepts_connections():
                return
            time.sleep(POLL_SECONDS)
        last_words = self.log.read_text(errors="replace").strip().splitlines()[-2:]
        raise DeskError(
            "postgres_failed",
            f"The embedded PostgreSQL did not start. {self.log} ends: {' '.join(last_words)}",
        )

    def _appoint_supervisor(self, post: int) -> None:
        postgres = programs.server_for(self.data)
        if self.log.exists():
            self.log.replace(self.log.with_suffix(".log.1"))
        self.log.touch(mode=0o600)
        with self.log.open("ab") as log:
            self._supervisor = subprocess.Popen(
                [sys.executable, "-I", "-S", supervisor.__file__, postgres, str(post)],
                cwd=self.directory,
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
                | {"PATH": os.defpath, "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[post],
                start_new_session=True,  # Ctrl-C must reach the server's users first.
            )
        threading.Thread(target=self._supervisor.wait, daemon=True).start()  # Leaves no zombie.

    def _accepts_connections(self) -> bool:
        address = psycopg.conninfo.make_conninfo(
            host=str(self._host),
            port=5432,
            user=supervisor.USER,
            dbname=DATABASE,
            connect_timeout=5,
        )
        return psycopg.pq.PGconn.ping(address.encode()) == psycopg.pq.Ping.OK

    def _has_users(self) -> bool:
        # The supervisor holds the file alone while it stops the server; users share it.
        return not self._is_free("users.lock", fcntl.LOCK_EX) and self._is_free(
            "users.lock", fcntl.LOCK_SH
        )

    def _is_free(self, name: str, kind: int) -> bool:
        with self._lock_file(name) as descriptor:
            return supervisor.try_lock(descriptor, kind)

    @contextmanager
    def _lock_file(self, name: str) -> Iterator[int]:
        descriptor = os.open(self.directory / name, os.O_RDONLY | os.O_CREAT, 0o600)
        try:
            yield descriptor
        finally:
            os.close(descriptor)


@cache
def server_in(home: Path) -> Server:
    return Server(home)
