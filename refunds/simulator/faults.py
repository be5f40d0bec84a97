"""What can go wrong, and the rules that say when."""

import random
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

# A call meets at most one of these.
CALL_FAULTS = (
    "lost_reply",
    "lost_request",
    "delayed_request",
    "still_running",
    "cached_500",
    "cached_500_then_refund",
    "error_after_refund",
    "refuse",
    "already_refunded",
    "truncated_body",
    "html_body",
    "dripping_body",
    "hanging_body",
    "hang",
    "failing_lookup",
)
# These shape a refund as it is made. They combine with each other and with a call's fault.
REFUND_FAULTS = (
    "wrong_amount",
    "wrong_currency",
    "wrong_payment",
    "lagging_lookup",
    "stay_pending",
    "fail_at_once",
    "fail_later",
)
CALL_KINDS = ("identity", "send", "lookup", "list", "report", "ledger", "token", "other")


@dataclass(slots=True, kw_only=True, eq=False)
class Rule:
    fault: str
    kinds: Collection[str]
    times: int | Literal["always"] = 1
    skip: int = 0
    probability: float | None = None
    new_keys_only: bool = False
    page: int | None = None
    status: int | None = None
    code: str = ""
    retry_after: float | None = None
    seconds: float | None = None
    gate: "Gate | None" = None

    def __post_init__(self) -> None:
        if self.times != "always" and self.times < 1:
            raise ValueError('times must be at least 1, or "always".')
        if self.skip < 0:
            raise ValueError("skip cannot be negative.")
        if self.probability is not None and not 0 <= self.probability <= 1:
            raise ValueError("probability must be from 0 to 1.")


@dataclass(slots=True)
class Gate:
    """Holds one send until a test lets it go."""

    after_refunding: bool
    _reached: threading.Event = field(default_factory=threading.Event)
    _released: threading.Event = field(default_factory=threading.Event)

    def wait_until_blocked(self, timeout: float = 10) -> None:
        if not self._reached.wait(timeout):
            raise TimeoutError(f"No send reached the simulator within {timeout} seconds.")

    def release(self) -> None:
        self._released.set()

    def hold(self) -> None:
        self._reached.set()
        self._released.wait()


class Faults:
    """Rules apply in the order they were added; those for a named payment go first."""

    def __init__(self, dice: random.Random) -> None:
        self._dice = dice
        self._rules: dict[str | None, list[Rule]] = {}

    def add(self, rule: Rule, payment_id: str | None) -> None:
        self._rules.setdefault(payment_id, []).append(rule)

    def clear(self) -> None:
        self._rules.clear()

    def take(
        self,
        among: Collection[str],
        payment_id: str | None,
        kind: str = "send",
        page: int = 1,
        key_is_new: bool = True,
    ) -> Rule | None:
        for scope in (payment_id, None) if payment_id else (None,):
            for rule in self._rules.get(scope, ()):
                chance = 1 if rule.probability is None else rule.probability
                if (
                    rule.fault in among
                    and kind in rule.kinds
                    and rule.page in (None, page)
                    and (key_is_new or not rule.new_keys_only)
                    and (chance == 1 or self._dice.random() < chance)
                ):
                    if rule.skip:
                        rule.skip -= 1
                        continue
                    if rule.times != "always":
                        rule.times -= 1
                        if rule.times == 0:
                            self._rules[scope].remove(rule)
                    return rule
        return None
