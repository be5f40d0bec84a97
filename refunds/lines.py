"""This process's line to each account's provider: an adapter, paced by the account's rate limit."""

import os
import threading

from refunds import configuration, pacing
from refunds.pacing import Pacer
from refunds.providers.base import Adapter, Capabilities
from refunds.providers.registry import ADAPTERS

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
            pacers = _pacers(account, settings.requests_per_second, for_sweep=for_sweep)

            def pace() -> None:
                for pacer in pacers:
                    pacer.wait_for_turn()

            _lines[key] = ADAPTERS[settings.provider](settings, pace=pace)
        return _lines[key]


def capabilities_of(provider: str) -> Capabilities:
    return ADAPTERS[provider].capabilities


def close_all() -> None:
    with _lock:
        for key in list(_lines):
            _lines.pop(key).close()
    pacing.disconnect()


def _pacers(account: str, rate: float, *, for_sweep: bool) -> list[Pacer]:
    if not for_sweep:
        return [Pacer(account=account, requests_per_second=rate)]
    return [
        Pacer(account=f"{account}:sweep", requests_per_second=rate * SWEEP_SHARE),
        Pacer(account=account, requests_per_second=rate),
    ]


def _leave_to_parent() -> None:
    """A forked child must neither use its parent's sockets nor close them."""
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_lines.values())
    _lines.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
