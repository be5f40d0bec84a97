"""Checks on a requested refund that every adapter's `validate` shares."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from refunds.providers.base import Options


class Option(NamedTuple):
    accepts: Callable[[Any], object]
    expected: str


def require_payment_id(payment_id: str, shape: re.Pattern[str], expected: str) -> None:
    if not shape.fullmatch(payment_id):
        message = f"The payment {payment_id[:60]!r} is not {expected}."
        raise InvalidInput("invalid_payment", message, field="payment")


def require_currency(money: Money, supported: Collection[str], label: str) -> None:
    if money.currency not in supported:
        message = f"{label} cannot refund {money.currency}, only {', '.join(sorted(supported))}."
        raise InvalidInput("unsupported_currency", message, field="currency")


def require_options(options: Options, known: Mapping[str, Option], label: str) -> None:
    for name, value in options.items():
        if name not in known:
            offer = ", ".join(known) or "none"
            message = f"{label} has no option {name[:40]!r}. It takes {offer}."
            raise InvalidInput("unknown_option", message, field="provider_options")
        if not known[name].accepts(value):
            message = f"The option {name} must be {known[name].expected}."
            raise InvalidInput("invalid_option", message, field="provider_options")
