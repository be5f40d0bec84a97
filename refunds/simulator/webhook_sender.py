"""Posts an account's webhooks to a URL on this machine, in the background."""

import threading
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from refunds.simulator.dialects.base import Webhook
from refunds.simulator.gateway import Gateway

POLL_SECONDS = 0.05
RETRY_SECONDS = 0.5


class WebhookSender:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._url: str | None = None
        self._thread = threading.Thread(target=self._run, daemon=True)

    def aim_at(self, url: str | None) -> None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme != "http" or parts.hostname not in ("127.0.0.1", "localhost", "::1"):
                raise ValueError("The simulator delivers webhooks by plain http on loopback only.")
        self._url = url
        if url and not self._thread.ident:
            self._thread.start()

    def _run(self) -> None:
        pause = 0.0
        while not self._gateway.closing.wait(pause):
            pause = self._deliver_one()

    def _deliver_one(self) -> float:
        """Say how long to wait before the next. One that is refused goes to the back."""
        gateway, outbox = self._gateway, self._gateway.processor.outbox
        with gateway.lock:
            gateway.catch_up()
            if not (url := self._url) or not outbox:
                return POLL_SECONDS
            change = outbox.popleft()
            hook = gateway.dialect.webhook(change)
        if hook is None or _is_accepted(url, hook):
            return 0
        with gateway.lock:
            outbox.append(change)
        return RETRY_SECONDS


def _is_accepted(url: str, hook: Webhook) -> bool:
    parts = urlsplit(url)
    try:
        with closing(HTTPConnection(parts.netloc, timeout=10)) as connection:
            connection.request("POST", url.partition(parts.netloc)[2], hook.body, hook.headers)
            return 200 <= connection.getresponse().status < 300
    except (OSError, HTTPException):
        return False
