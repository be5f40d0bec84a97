"""Holds the accounts. Each has a port of its own, so that one can be down while others are up."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Self

from refunds.simulator.control import Provider
from refunds.simulator.dialects import dialect_class
from refunds.simulator.gateway import Gateway
from refunds.simulator.processor import Processor
from refunds.simulator.remote import answer_control_call
from refunds.simulator.wire import Listener


class Simulator:
    def __init__(
        self, *, now: Callable[[], datetime] | None = None, seed: int = 0, port: int = 0
    ) -> None:
        """`now` is called from the server's threads. `port` is that of the control API."""
        self._now = now or partial(datetime.now, UTC)
        self._is_real_time = now is None
        self._seed = seed
        self._lock = threading.Lock()
        self._providers: dict[tuple[str, str], Provider] = {}
        self._gateways: list[Gateway] = []
        self._control = Listener(partial(answer_control_call, self.provider), port)
        self._control.listen()
        self.url = self._control.url

    def provider(self, name: str, account: str = "a") -> Provider:
        """The control object of an account, which starts on first use."""
        with self._lock:
            if (name, account) not in self._providers:
                processor = Processor(now=self._now, seed=f"{self._seed}:{name}:{account}")
                self._gateways.append(gateway := Gateway(processor, dialect_class(name)))
                gateway.sends_date = self._is_real_time
                self._providers[name, account] = Provider(gateway)
            return self._providers[name, account]

    def close(self) -> None:
        self._control.close()
        for gateway in self._gateways:
            gateway.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
