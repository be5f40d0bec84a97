"""What the parts of the control object share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from refunds.simulator.books import Payment
from refunds.simulator.gateway import Gateway

P = ParamSpec("P")
T = TypeVar("T")
Part = TypeVar("Part", bound="Controls")


def locked(method: Callable[Concatenate[Part, P], T]) -> Callable[Concatenate[Part, P], T]:
    """Run between two requests, and after whatever has come due on the clock."""

    @wraps(method)
    def call(self: Part, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with self._gateway.lock:
            self._gateway.catch_up()
            return method(self, *args, **kwargs)

    return call


class Controls:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._dialect = gateway.dialect
        self._processor = gateway.processor
        self._books = gateway.processor.books
        self.name = gateway.dialect.name

    def account_config(self) -> dict[str, Any]:
        """A valid [accounts.NAME] table for this account."""
        return {"provider": self.name, **self._dialect.account_config()}

    def supports(self, feature: str) -> bool:
        """One of: lookup, disputes, report, ledger, connect, requires_action, second_id."""
        return feature in self._dialect.features

    def _payment(self, payment_id: str) -> Payment:
        if payment_id not in self._books.payments:
            raise ValueError(f"The simulator has no payment {payment_id!r}.")
        return self._books.payments[payment_id]


def choose(what: str, given: object, allowed: tuple[object, ...]) -> None:
    if given not in allowed:
        raise ValueError(f"Unknown {what} {given!r}. Choose from {', '.join(map(str, allowed))}.")
