"""Child processes that stop gracefully when asked, and die at once with their parent."""

import logging
import mmap
import os
import select
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import NoReturn

from django.conf import settings
from django.db import connections

logger = logging.getLogger(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
FROZEN_AFTER_CHECKS = 20  # Counted, not timed: the parent may have been suspended too.
_lifelines: set[int] = set()


def longest_call_seconds() -> float:
    accounts = settings.DESK_CONFIG.accounts.values()
    return float(max((account.call_timeout_seconds for account in accounts), default=30))


def limit_idle_transactions() -> None:
    """Have PostgreSQL take its locks away from a process that freezes inside a transaction."""
    options = settings.DATABASES["default"]["OPTIONS"]
    options["options"] = f"-c idle_in_transaction_session_timeout=30s {options.get('options', '')}"
    connections.close_all()


class Stop:
    """Set by SIGTERM or Ctrl-C. Unlike threading.Event, it is safe in a signal handler."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._reader, self._writer = os.pipe()
        self.catch_signals()

    def catch_signals(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if os.getpid() != self._pid:  # Inherited by a process that a library forked.
            os._exit(1)
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)  # A second Ctrl-C does not wait.
        os.write(self._writer, b".")

    def fileno(self) -> int:
        """Readable once it is set, also in a forked process."""
        return self._reader

    def wait(self, seconds: float) -> bool:
        return bool(select.select([self._reader], [], [], seconds)[0])

    def is_set(self) -> bool:
        return self.wait(0)


class Child:
    """A forked process. With `own_group`, whatever it forks in turn ends when it does."""

    def __init__(self, name: str, main: Callable[[], object], *, own_group: bool) -> None:
        self.name = name
        self._main = main
        self._own_group = own_group
        self.start()

    def start(self) -> None:
        connections.close_all()
        # Only we hold the writing end, so the child reads an end of file however we die.
        reader, self._lifeline = os.pipe()
        _lifelines.add(self._lifeline)
        signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        self.pid = os.fork()
        if self.pid == 0:
            self._live(reader)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        os.close(reader)
        self._ended = False
        logger.info("Started the %s process", self.name, extra={"pid": self.pid})

    def _live(self, lifeline: int) -> NoReturn:
        status = 1
        try:
            if self._own_group:
                os.setpgid(0, 0)
            while _lifelines:
                os.close(_lifelines.pop())
            threading.Thread(target=self._die_with_parent, args=[lifeline], daemon=True).start()
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
            self._main()
            status = 0
        except SystemExit as leaving:
            status = 1 if leaving.code else 0
        except Exception:
            logger.exception("The %s process failed", self.name)
        finally:
            os._exit(status)  # Never back into the parent's code or its exit handlers.

    def _die_with_parent(self, lifeline: int) -> None:
        os.read(lifeline, 1)
        os.kill(0 if self._own_group else os.getpid(), signal.SIGKILL)

    def is_alive(self) -> bool:
        if not self._ended and os.waitpid(self.pid, os.WNOHANG)[0]:
            self._clear_up()
        return not self._ended

    def revive(self) -> None:
        if not self.is_alive():
            logger.error("The %s process has died", self.name, extra={"pid": self.pid})
            self.start()

    def ask_to_stop(self) -> None:
        if self.is_alive():
            os.kill(self.pid, signal.SIGTERM)
            os.kill(self.pid, signal.SIGCONT)

    def join(self, seconds: float) -> None:
        """Wait this long for the process to end, then kill it."""
        deadline = time.monotonic() + seconds
        while self.is_alive() and time.monotonic() < deadline:
            time.sleep(0.05)
        if self.is_alive():
            logger.warning("Killing the %s process", self.name, extra={"pid": self.pid})
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self._clear_up()

    def _clear_up(self) -> None:
        self._ended = True
        if self._own_group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)
        _lifelines.remove(self._lifeline)
        os.close(self._lifeline)


class WatchedChild(Child):
    """Its `main` gets a function to call often. One that stops calling it is killed."""

    def __init__(self, name: str, main: Callable[[Callable[[], None]], object]) -> None:
        self._silent_checks = mmap.mmap(-1, 1)  # One byte, shared with the child.
        super().__init__(name, lambda: main(self._beat), own_group=True)

    def _beat(self) -> None:
        self._silent_checks[0] = 0

    def revive(self) -> None:
        self._silent_checks[0] += 1
        if self._silent_checks[0] >= FROZEN_AFTER_CHECKS:
            logger.error("The %s process has frozen", self.name, extra={"pid": self.pid})
            self.join(0)
            self._beat()
        super().revive()
