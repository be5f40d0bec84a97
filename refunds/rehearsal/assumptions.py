"""What the desk assumes of a provider, tried with the adapter alone."""

import time
import uuid
from collections.abc import Iterator

from refunds.domain.evidence import FailedLookup, Outcome, Reply
from refunds.domain.identity import derive_key
from refunds.domain.money import Money
from refunds.models import Attempt, Refund
from refunds.providers.base import RefundRequest
from refunds.providers.http import CallFailed, no_deadline
from refunds.providers.sandbox import Sandbox
from refunds.providers.wire import Unreadable
from refunds.rehearsal import checks, faults
from refunds.rehearsal.checks import Check, NotTestable, Row
from refunds.rehearsal.payment import SandboxPayment
from refunds.rehearsal.tap import Tap


def repeated_key(
    sandbox: Sandbox, payment: SandboxPayment, tap: Tap, refund: Refund
) -> Iterator[Row]:
    """Sends again the stored request of the refund whose reply was withheld."""
    adapter = payment.adapter
    first_id = next((send.refund_id for send in tap.sends(refund.key) if send.refund_id), None)
    if first_id is None:
        yield Check("A refund to repeat", "made", "not made")
        return
    stored = Attempt.objects.filter(refund=refund).earliest("number")
    request = RefundRequest(url=stored.url, headers=stored.headers, body=stored.body)
    entries_before = _ledger_entries(sandbox)
    reply = adapter.send(request, seconds_left=no_deadline)
    yield Check("Distinct requests sent", 1, len({send.request for send in tap.sends(refund.key)}))
    yield from checks.replay(
        adapter.capabilities,
        first_id=first_id,
        replay_id=reply.refund.id if reply.refund else reply.detail,
        replayed=reply.replayed,
    )
    yield from faults.count(payment, tap, refund)
    if adapter.capabilities.keeps_own_ledger:
        name, entries_after = "Ledger entries after the replay", _ledger_entries(sandbox)
        if entries_before is None or entries_after is None:
            yield NotTestable(name, "the ledger could not be read to its end")
        else:
            yield Check(name, entries_before, entries_after, "expected is the count before it")


def marker_and_changed_request(sandbox: Sandbox, payment: SandboxPayment) -> Iterator[Row]:
    adapter, (money, other_money) = payment.adapter, payment.amounts[-2:]
    key = derive_key(payment_id=payment.id, reference=f"rehearsal-{uuid.uuid4().hex}", generation=1)

    def send(money: Money) -> Reply:
        request = adapter.build_request(key=key, payment_id=payment.id, money=money, options={})
        return adapter.send(request, seconds_left=no_deadline)

    first = send(money)
    if first.refund is None:
        yield Check("A refund to try this on", "made", first.outcome, first.detail)
        return
    yield _marker(payment, first.refund.id, key)

    changed = send(other_money)
    if changed.refund:
        answer = "the first refund" if changed.refund.id == first.refund.id else "a second refund"
    else:
        is_answer = changed.outcome != Outcome.NOT_SENT and (changed.http_status or 500) < 500
        answer = "an error" if is_answer else "no clear answer"
    # Where the provider documents neither, the desk is safe with both.
    allowed = answer == "the first refund" and not sandbox.refuses_changed_request
    note = "" if changed.refund else changed.body.get("code") or changed.detail
    name = "Another amount under its key gets"
    yield Check(name, answer if allowed else "an error", answer, note)
    if adapter.capabilities.has_lookup:
        listed = payment.new_refunds(awaited=[changed.refund.id] if changed.refund else [])
        name = "Refunds of that other amount"
        if isinstance(listed, FailedLookup):
            yield Check(name, 0, "no count", listed.detail)
        else:
            yield Check(name, 0, sum(each.money == other_money for each in listed))


def _marker(payment: SandboxPayment, refund_id: str, key: str) -> Row:
    name, capabilities = "Our marker in a lookup", payment.adapter.capabilities
    if not capabilities.has_lookup:
        return NotTestable(name, f"{capabilities.label} has no lookup")
    replied_at = time.monotonic()
    listed = payment.new_refunds(awaited=[refund_id])
    when = f"{time.monotonic() - replied_at:.1f} s after the reply"
    if isinstance(listed, FailedLookup):
        return Check(name, "shown", "no lookup", listed.detail)
    markers = [each.marker for each in listed if each.id == refund_id]
    measured = "shown" if key in markers else "hidden" if markers else "refund not listed"
    return Check(name, "shown", measured, when)


def missing_payment(sandbox: Sandbox) -> Row:
    name, adapter = "A missing payment reads as", sandbox.adapter
    if not adapter.capabilities.has_lookup:
        return NotTestable(name, f"{adapter.capabilities.label} has no lookup")
    if not sandbox.missing_payment:
        return NotTestable(name, "the provider's package names no id to try")
    read = adapter.read_payment(sandbox.missing_payment, options={})
    if not isinstance(read, FailedLookup):
        return Check(name, "missing", "a payment")
    if not read.no_such_payment:
        return Check(name, "missing", "another error", read.detail)
    return Check(name, "missing", "missing")


def out_of_reach() -> Iterator[Row]:
    yield NotTestable("Keys last the replay window", "that takes hours or days")
    yield NotTestable("Webhooks", "none reach the throwaway desk")
    yield NotTestable("Late failures, sweeps, reports", "they need more time than a rehearsal has")


def _ledger_entries(sandbox: Sandbox) -> int | None:
    try:
        return sandbox.count_ledger_entries()
    except (CallFailed, Unreadable):
        return None
