"""The test payment, and the count of its refunds at the provider."""

import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass

from django.core.management.base import CommandError

from refunds.domain.errors import InvalidInput
from refunds.domain.evidence import FailedLookup, ObservedPayment, ObservedRefund, Status
from refunds.domain.money import EXPONENTS, Money
from refunds.providers.base import Adapter
from refunds.providers.http import CallFailed
from refunds.providers.sandbox import Sandbox
from refunds.providers.wire import Unreadable

PATIENCE_SECONDS = 15
REFUNDS = 7  # Five faults, and two requests that test the provider's keys.
NEW_PAYMENT_MINOR = 60_00  # Enough in a currency that is refunded only in whole units, too.


def wait_until(is_done: Callable[[], object]) -> None:
    """Or until patience runs out. The caller then measures whatever is so."""
    give_up_at, pause = time.monotonic() + PATIENCE_SECONDS, 0.05
    while not is_done() and time.monotonic() < give_up_at:
        time.sleep(pause)
        pause = min(pause * 1.5, 2)


@dataclass(frozen=True)
class SandboxPayment:
    adapter: Adapter
    id: str
    amounts: list[Money]  # All differ, so that refunds can be counted without trusting the marker.
    earlier: Collection[str]  # The ids of the refunds that it had before.

    def new_refunds(self, *, awaited: Collection[str] = ()) -> list[ObservedRefund] | FailedLookup:
        """As the provider lists them, once it lists those `awaited`."""
        reads: list[ObservedPayment | FailedLookup] = []

        def lists_them() -> bool:
            reads.append(read := self.adapter.read_payment(self.id, options={}))
            return isinstance(read, ObservedPayment) and {*awaited} <= {r.id for r in read.refunds}

        wait_until(lists_them)
        if isinstance(last := reads[-1], FailedLookup):
            return last
        return [refund for refund in last.refunds if refund.id not in self.earlier]


def prepare(sandbox: Sandbox, payment_id: str | None, currency: str | None) -> SandboxPayment:
    """Nothing is written to the provider until the account is known to be a test one."""
    adapter = sandbox.adapter
    currency = (currency or sandbox.currency).strip().upper()
    if currency not in EXPONENTS:
        raise CommandError(f"{currency[:20]!r} is not a currency code, such as USD.")
    try:
        why = sandbox.why_not_test(payment_id)
    except (CallFailed, Unreadable) as failure:
        why = adapter.failed_lookup(failure).detail
    if why:
        raise CommandError(f"This is not known to be a test account, so nothing was done. {why}")
    if problem := adapter.check_credentials():
        raise CommandError(f"The account does not work. {problem}")
    payment_id = payment_id or _make(sandbox, Money(NEW_PAYMENT_MINOR, currency))
    if not adapter.capabilities.has_lookup:
        return SandboxPayment(adapter, payment_id, _amounts(adapter, payment_id, currency), ())
    read = adapter.read_payment(payment_id, options={})
    if isinstance(read, FailedLookup):
        raise CommandError(f"The payment cannot be read. {read.detail}")
    if read.captured is None or read.disputed or read.choices:
        raise CommandError("Choose a plain payment: one with no dispute, transfer or platform fee.")
    currency = read.captured.currency
    amounts = _amounts(adapter, payment_id, currency)
    taken = sum(each.money.minor for each in read.refunds if each.status is not Status.FAILED)
    left = Money(max(read.captured.minor - taken - read.unlisted_minor, 0), currency)
    # Twice over, or a full payment would stop a duplicate that the desk had let through.
    needed = Money(2 * sum(amount.minor for amount in amounts), currency)
    if left.minor < needed.minor:
        raise CommandError(f"The payment has {left} left to refund. A rehearsal needs {needed}.")
    return SandboxPayment(adapter, payment_id, amounts, {each.id for each in read.refunds})


def _make(sandbox: Sandbox, money: Money) -> str:
    advice = "Make one yourself, and give its id with --payment."
    try:
        made = sandbox.make_payment(money)
    except (CallFailed, Unreadable) as failure:
        detail = sandbox.adapter.failed_lookup(failure).detail
        raise CommandError(f"No test payment could be made. {advice} {detail}") from None
    if made is None:
        label = sandbox.adapter.capabilities.label
        raise CommandError(f"The desk cannot make a test payment at {label}. {advice}")
    return made


def _amounts(adapter: Adapter, payment_id: str, currency: str) -> list[Money]:
    """Some providers take a currency only in tens, or in whole units."""
    step = 1000
    for finer in (100, 10, 1):
        with suppress(InvalidInput):
            adapter.validate(payment_id=payment_id, money=Money(100 + finer, currency), options={})
            step = finer
    adapter.validate(payment_id=payment_id, money=Money(step, currency), options={})
    return [Money(max(step, 100) + step * number, currency) for number in range(REFUNDS)]
