"""What the demo plays on: simulated accounts, a cast of users, and a real desk."""

import os
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Protocol

import httpx
from django.core.management.base import CommandError
from django.test import RequestFactory

from reconciliation.inbound import webhooks
from refunds.demo.cast import Cast
from refunds.simulator import Provider, Webhook

START_SECONDS = 120
START_SIGNAL = signal.SIGUSR1


class DemoClock:
    """Ticks as real time does, but can be put back, so that the desk lives through a past."""

    def __init__(self) -> None:
        self._behind = timedelta()

    @property
    def present(self) -> datetime:
        return datetime.now(UTC)

    def now(self) -> datetime:
        return self.present - self._behind

    def set(self, moment: datetime) -> None:
        self._behind = self.present - moment

    def go_back(self, **duration: float) -> None:
        """To this long before the present. With no duration, to the present."""
        self._behind = timedelta(**duration)


class Process(Protocol):
    pid: int

    def is_alive(self) -> bool: ...


@dataclass(frozen=True)
class Stage:
    url: str
    providers: Mapping[str, Provider]  # By the account's name.
    cast: Cast
    clock: DemoClock
    desk: Process

    def open_desk(self) -> None:
        """Starts the web server and the worker, and waits for an answer."""
        self.clock.go_back()
        os.kill(self.desk.pid, START_SIGNAL)
        give_up_at = time.monotonic() + START_SECONDS
        with httpx.Client(timeout=START_SECONDS) as client:
            while self.desk.is_alive() and time.monotonic() < give_up_at:
                with suppress(httpx.HTTPError):
                    client.get(f"{self.url}/healthz").raise_for_status()
                    return
                time.sleep(0.1)
        raise CommandError("The demo's web server did not start.")

    def deliver(self, account: str, hook: Webhook) -> None:
        """Straight to the desk's view, so that it also works before the desk is open."""
        request = RequestFactory().post("/", hook.body, "application/json", headers=hook.headers)
        webhooks.receive(request, account)
