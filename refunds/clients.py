"""This process's line to each account's provider: an adapter, paced by the account's rate limit."""

import os
import threading

from refunds import configuration, rate_limiter
from refunds.providers.base import Adapter, Capabilities
from refunds.providers.registry import ADAPTERS
from refunds.rate_limiter import RateLimiter

SWEEP_SHARE = 0.25

_lines: dict[tuple[str, bool], Adapter] = {}
_lock = threading.Lock()
_inherited: list[object] = []


def adapter_for(account: str, *, for_sweep: bool = False) -> Adapter:
    """Calls `for_sweep` also wait for their own share of the limit."""
    settings, key = configuration.account_settings(account), (account, for_sweep)
    with _lock:
        if key in _lines and _lines[key].settings is not settings:
            _lines.pop(key).close()
        if key not in _lines:
            limiters = _limiters(account, settings.requests_per_second, for_sweep=for_sweep)

            def pace() -> None:
                for limiter in limiters:
                    limiter.wait_for_turn()

            _lines[key] = ADAPTERS[settings.provider](settings, pace=pace)
        return _lines[key]


def capabilities_of(provider: str) -> Capabilities:
    return ADAPTERS[provider].capabilities


def close_all() -> None:
    with _lock:
        for key in list(_lines):
            _lines.pop(key).close()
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
    _inherited.extend(_lines.values())
    _lines.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
