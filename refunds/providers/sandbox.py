"""What `refund-desk rehearse` asks of a provider, beyond its adapter. A provider may lack it."""

from importlib import import_module
from importlib.util import find_spec
from typing import ClassVar
from urllib.parse import urlsplit

from refunds.config.fields import is_loopback
from refunds.domain.money import Money
from refunds.providers.base import Adapter


class Sandbox:
    """A provider's test account. Its methods may raise CallFailed or Unreadable."""

    missing_payment: ClassVar[str] = ""  # A well-formed id that no payment has.
    refuses_changed_request: ClassVar[bool] = False  # Whether the provider documents that.
    currency: ClassVar[str] = "USD"  # Of a payment that is made here, or cannot be read.

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter

    def why_not_test(self, payment_id: str | None) -> str | None:
        """None only if it is certain that refunds of this payment move no real money."""
        if self.is_simulator():
            return None
        return f"{self.adapter.capabilities.label}'s package cannot tell test from live."

    def make_payment(self, money: Money) -> str | None:
        """The id of a new test payment. None where only a person can make one."""
        return None

    def count_ledger_entries(self) -> int | None:
        """In the provider's own ledger. None if they cannot all be read."""
        return None

    def is_simulator(self) -> bool:
        """It must say so itself: an address on this machine may be a proxy to a live account."""
        url = self.adapter.settings.base_url
        if not is_loopback(urlsplit(url).hostname or ""):
            return False
        return self.adapter.http.call("GET", url, {}).headers.get("server") == "refund-simulator"


def sandbox_for(adapter: Adapter) -> Sandbox:
    """The class `SANDBOX` of the module `sandbox` beside the adapter's own, if there is one."""
    package = import_module(type(adapter).__module__).__package__
    if not package or not find_spec(f"{package}.sandbox"):
        return Sandbox(adapter)
    found: type[Sandbox] = import_module(f"{package}.sandbox").SANDBOX
    return found(adapter)
