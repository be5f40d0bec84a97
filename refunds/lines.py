"""This process's line to each account's provider: an adapter, paced by the account's rate limit."""

import os
import threading

from refunds import configuration
from refunds.pacing import Pacer
from refunds.providers.base import Adapter, Capabilities
from refunds.providers.registry import ADAPTERS

_lines: dict[str, tuple[Adapter, Pacer]] = {}
_lock = threading.Lock()
_inherited: list[object] = []


def adapter_for(account: str) -> Adapter:
    settings = configuration.account_settings(account)
    with _lock:
        if account in _lines and _lines[account][0].settings is not settings:
            _close(account)
        if account not in _lines:
            pacer = Pacer(account=account, requests_per_second=settings.requests_per_second)
            _lines[account] = ADAPTERS[settings.provider](settings, pace=pacer.wait_for_turn), pacer
        return _lines[account][0]


def capabilities_of(provider: str) -> Capabilities:
    return ADAPTERS[provider].capabilities


def close_all() -> None:
    with _lock:
        for account in list(_lines):
            _close(account)


def _close(account: str) -> None:
    for part in _lines.pop(account):
        part.close()


def _leave_to_parent() -> None:
    """A forked child must neither use its parent's sockets nor close them."""
    global _lock
    _lock = threading.Lock()
    _inherited.extend(_lines.values())
    _lines.clear()


os.register_at_fork(after_in_child=_leave_to_parent)
