"""The process that runs the embedded server for as long as any desk process needs it.

Each desk process holds a shared lock on `users.lock`. The kernel drops that lock however the
process ends, so the supervisor stops the server as soon as it can lock the file for itself.
This file runs as a script, and imports only the standard library.
"""

import fcntl
import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

USER = "desk"
SOCKET = ".s.PGSQL.5432"
POLL_SECONDS = 0.1
RESTART_SECONDS = 1
START_TRIES = 10  # After a crash, the old server's processes take a moment to leave.
SETTINGS = (
    "listen_addresses=",
    "port=5432",
    "unix_socket_directories=.",  # In the data directory, which is private, whatever its length.
    "unix_socket_permissions=0700",
    "max_connections=200",
    "shared_buffers=256MB",
    "random_page_cost=1.1",
    "jit=off",
    "log_checkpoints=off",
    "log_min_error_statement=panic",  # Statements hold customers' data.
    "log_error_verbosity=terse",
)


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def launch(program: Path, data: Path, *arguments: str) -> subprocess.Popen[bytes]:
    owner = data.stat()
    if os.geteuid() != 0:
        return subprocess.Popen([program, "-D", data.absolute(), *arguments])
    # PostgreSQL refuses to run as root, and its stand-in may not pass through root's private
    # directories. An open descriptor takes it to the data directory and nowhere else.
    descriptor = os.open(data, os.O_RDONLY)
    try:
        return subprocess.Popen(
            [program, "-D", f"/proc/self/fd/{descriptor}", *arguments],
            user=owner.st_uid,
            group=owner.st_gid,
            extra_groups=[],
            pass_fds=[descriptor],
            cwd="/",
        )
    finally:
        os.close(descriptor)


def hand_to_stand_in(data: Path) -> None:
    if os.geteuid() != 0 or data.stat().st_uid != 0:
        return
    try:
        stand_in = pwd.getpwnam("postgres")
    except KeyError:
        stand_in = pwd.getpwnam("nobody")
    for path in (*data.rglob("*"), data):
        os.lchown(path, stand_in.pw_uid, stand_in.pw_gid)


def create(initdb: Path, data: Path) -> None:
    draft = data.with_suffix(".new")  # So that an interrupted first start leaves no half.
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    hand_to_stand_in(draft)
    locale = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
    options = (f"--username={USER}", f"--locale={locale}", "--auth=trust", "--data-checksums")
    if launch(initdb, draft, *options).wait():
        sys.exit(1)
    draft.rename(data)


def answers(data: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(str(data / SOCKET)) == 0


def stop(server: subprocess.Popen[bytes] | None, data: Path) -> None:
    if server and server.poll() is None:
        server.send_signal(signal.SIGINT)
        server.wait()
    elif answers(data):  # Left behind by a supervisor that was killed.
        pid_file = data / "postmaster.pid"
        with suppress(ProcessLookupError, FileNotFoundError):
            pid = int(pid_file.read_text().split()[0])
            os.kill(pid, signal.SIGINT)
            while pid_file.exists():
                os.kill(pid, 0)
                time.sleep(POLL_SECONDS)


def keep(postgres: Path, own_lock: int) -> None:
    data = Path("data")
    users = os.open("users.lock", os.O_RDONLY)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    server, started_at, failed_starts = None, 0.0, 0
    try:
        if not data.exists():
            create(postgres.with_name("initdb"), data)
        hand_to_stand_in(data)
        while not try_lock(users, fcntl.LOCK_EX):
            if (server is None or server.poll() is not None) and not answers(data):
                brief = time.monotonic() - started_at < 2 * RESTART_SECONDS
                failed_starts = failed_starts + 1 if brief else 0
                if failed_starts == START_TRIES:
                    sys.exit(1)
                time.sleep(RESTART_SECONDS if failed_starts else 0)
                server = launch(postgres, data, *(f"--{setting}" for setting in SETTINGS))
                started_at = time.monotonic()
            time.sleep(POLL_SECONDS)
    finally:
        stop(server, data)
        os.close(own_lock)  # Before `users`: whoever waits for that must find the post free.


if __name__ == "__main__":
    keep(Path(sys.argv[1]), int(sys.argv[2]))
