"""This process's adapter for each account, paced by the account's rate limit."""

import os
import threading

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
            limiters = _limiters(account, settings.requests_per_second, for_sweep=for_sweep)

            def pace() -> None:
                for limiter in limiters:
                    limiter.wait_for_turn()

            _adapters[key] = adapter_class(settings.provider)(settings, pace=pace)
        return _adapters[key]


def capabilities_of(provider: str) -> Capabilities:
    return adapter_class(provider).capabilities


def close_all() -> None:
    with _lock:
        for key in list(_adapters):
            _adapters.pop(key).close()
    rate_limiter.disconnect()


def _limiters(account: str, rate: float, *, for_sweep: bool) -> list[RateLimiter]:
    if not for_sweep:
        return [RateLimiter(account=account, requests_per_second=rate)]
    return [
        RateLimiter(account=f"{account}:sweep", requests_per_second=rate * SWEEP_SHARE),
        RateLimiter(account=account, requests_per_second=rate),
    ]


def _leave_to_parent() -> None:
    """A forked child must neither use its parent's sockets nor close them."""
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_adapters.values())
    _adapters.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
