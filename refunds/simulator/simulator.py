"""Holds the accounts. Each has a port of its own, so that one can be down while others are up."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial

from refunds.simulator.control import Provider
from refunds.simulator.dialects import dialect_class
from refunds.simulator.gateway import Gateway
from refunds.simulator.processor import Processor
from refunds.simulator.remote import answer_control_call
from refunds.simulator.wire import Listener


class Simulator(ExitStack):
    def __init__(
        self, *, now: Callable[[], datetime] | None = None, seed: int = 0, port: int = 0
    ) -> None:
        """`now` is called from the server's threads. `port` is that of the control API."""
        super().__init__()
        self._now = now or partial(datetime.now, UTC)
        self._is_real_time = now is None
        self._seed = seed
        self._lock = threading.Lock()
        self._providers: dict[tuple[str, str], Provider] = {}
        self._gateways = self.enter_context(ExitStack())
        control = Listener(partial(answer_control_call, self.provider), port)
        self.callback(control.close)
        control.listen()
        self.url = control.url

    def provider(self, name: str, account: str = "a") -> Provider:
        """The control object of an account, which starts on first use."""
        with self._lock:
            if (name, account) not in self._providers:
                processor = Processor(now=self._now, seed=f"{self._seed}:{name}:{account}")
                gateway = Gateway(processor, dialect_class(name))
                self._gateways.callback(gateway.close)
                gateway.sends_date = self._is_real_time
                self._providers[name, account] = Provider(gateway)
            return self._providers[name, account]
