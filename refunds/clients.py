"""This process's adapter for each account, paced by the account's rate limit."""

import os
import threading
from collections.abc import Callable

from refunds import configuration, rate_limiter
from refunds.providers.base import Adapter, Capabilities
from refunds.providers.registry import adapter_class
from refunds.rate_limiter import RateLimiter

SWEEP_SHARE = 0.25

_adapters: dict[tuple[str, bool], Adapter] = {}
_lock = threading.Lock()
_inherited: list[object] = []


def adapter_for(account: str, *, for_sweep: bool = False) -> Adapter:
    """Calls `for_sweep` also wait for their own share of the limit."""
    settings, key = configuration.account_settings(account), (account, for_sweep)
    with _lock:
        if key in _adapters and _adapters[key].settings is not settings:
            _adapters.pop(key).close()
        if key not in _adapters:
            pace = _pace(account, settings.requests_per_second, for_sweep=for_sweep)
            _adapters[key] = adapter_class(settings.provider)(settings, pace=pace)
        return _adapters[key]


def capabilities_of(provider: str) -> Capabilities:
    return adapter_class(provider).capabilities


def close_all() -> None:
    with _lock:
        for key in list(_adapters):
            _adapters.pop(key).close()
    rate_limiter.disconnect()


def _pace(account: str, rate: float, *, for_sweep: bool) -> Callable[[], None]:
    whole = RateLimiter(account=account, requests_per_second=rate)
    share = RateLimiter(account=f"{account}:sweep", requests_per_second=rate * SWEEP_SHARE)

    def pace() -> None:
        if for_sweep:
            share.wait_for_turn()
        whole.wait_for_turn()

    return pace


def _leave_to_parent() -> None:
    """A forked child must neither use its parent's sockets nor close them."""
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_adapters.values())
    _adapters.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
