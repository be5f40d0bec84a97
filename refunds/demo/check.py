"""Loses the reply to a refund, recovers it through the API and the worker, and measures."""

import json
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

import httpx
from django.core.management.base import CommandError

from refunds import clients
from refunds.demo.stage import Stage
from refunds.domain.evidence import Source
from refunds.domain.states import State
from refunds.models import Observation, ProviderRefund, Refund, User
from refunds.rehearsal import checks
from refunds.rehearsal.checks import Check
from refunds.simulator import Provider
from refunds.users.tokens import issue_token

PATIENCE_SECONDS = 20
AMOUNT_MINOR = 100_00
ACCOUNTS = {
    name: {"provider": name, "recheck_seconds": [0.5], "fetch_reports": False}
    for name in ("fragment", "stripe")
}
_ID_IN_A_REPLY = {"fragment": ("data", "refundPayment", "refund", "id"), "stripe": ("id",)}
_FINAL_STATUS = {"fragment": "settled", "stripe": "succeeded"}


def run(stage: Stage, *, say: Callable[[str], None]) -> None:
    stage.open_desk()
    parts = {
        "Fragment: a $100 refund is made, and its reply is withheld": _story(stage, "fragment"),
        "Stripe: the same": _story(stage, "stripe"),
        "Control: a caller that retries under a new key": _naive(stage.providers["stripe"]),
        "The desk's records": _records(),
    }
    differences = 0
    for title, story in parts.items():
        rows = list(story)
        say(checks.table([(title, rows)], held="ok", failed="DIFFERS"))
        differences += sum(not row.holds for row in rows)
    if differences:
        raise CommandError(f"Checks that differ from what was expected: {differences}.")
    say("Every check holds. The providers were simulated.")


def _story(stage: Stage, account: str) -> Iterator[Check]:
    provider, cast = stage.providers[account], stage.cast
    payment = provider.add_payment(250_00)
    provider.inject("lost_reply")
    provider.inject("stay_pending")  # A refund that has ended is not replayed.
    request = {"reference": f"check-{account}", "account": account, "payment": payment}
    request |= {"amount": "100.00", "currency": "USD", "reason": "Item returned"}
    refund_id = uuid.UUID(_post(stage, cast.shop, "refunds/", request)["id"])
    _post(stage, cast.approver, f"refunds/{refund_id}/approve/")

    state = _wait_for(refund_id, State.PENDING)
    yield checks.doubt("State after the lost reply", refund_id)
    yield Check("State after the worker's lookup", State.PENDING, state)

    has_ledger = provider.supports("ledger")
    entries_before = provider.ledger_entries(payment) if has_ledger else []
    _post(stage, cast.operator, f"refunds/{refund_id}/replay/")
    replays = Observation.objects.filter(refund=refund_id, source=Source.REPLAY)
    reply: dict[str, object] = next((each.body.get("reply", {}) for each in replays), {})
    sends = provider.requests("send")
    distinct = {(each.path, each.key, each.body) for each in sends}
    yield Check("Requests sent, distinct ones", "2, 1", f"{len(sends)}, {len(distinct)}")
    capabilities = clients.capabilities_of(account)
    yield from checks.replay(
        capabilities,
        first_id=_withheld_id(provider),
        replay_id=reply.get("id"),
        replayed=reply.get(capabilities.replay_marker),
    )
    yield Check("Refunds at the provider", 1, len(provider.refunds_for(payment)))
    if has_ledger:
        yield Check("Ledger entries before the replay", 4, len(entries_before))
        yield Check("Ledger entries after the replay", 4, len(provider.ledger_entries(payment)))

    provider.settle_pending()
    state = _wait_for(refund_id, State.SUCCEEDED)
    if has_ledger:
        ours = sum(entry.posted_by != "provider" for entry in provider.ledger_entries())
        yield Check("Ledger entries posted by the desk", 0, ours)
    yield checks.journal(capabilities, refund_id)
    statuses = ProviderRefund.objects.filter(refund=refund_id).values_list(
        "provider_status", flat=True
    )
    yield Check("Final status", _FINAL_STATUS[account], ", ".join(statuses))
    yield Check("Final state", State.SUCCEEDED, state)


def _naive(stripe: Provider) -> Iterator[Check]:
    """Shows that the same fault does pay twice, where nothing guards against it."""
    config, payment = stripe.account_config(), stripe.add_payment(250_00)
    stripe.inject("lost_reply")
    for _ in range(2):
        with suppress(httpx.TransportError):
            httpx.post(
                f"{config['base_url']}/v1/refunds",
                headers={
                    "Authorization": f"Bearer {config['api_key']}",
                    "Idempotency-Key": uuid.uuid4().hex,
                },
                data={"payment_intent": payment, "amount": AMOUNT_MINOR},
            )
            break
    yield Check("Refunds at the provider", 2, len(stripe.refunds_for(payment)))


def _records() -> Iterator[Check]:
    yield checks.breaches()


def _post(stage: Stage, user: User, path: str, body: Mapping[str, str] | None = None) -> Any:
    headers = {"Authorization": f"Bearer {issue_token(user=user)}"}
    url = f"{stage.url}/api/v1/{path}"
    try:
        reply = httpx.post(url, json=body, headers=headers, timeout=PATIENCE_SECONDS)
    except httpx.TransportError as error:
        raise CommandError(f"POST {path} got no answer: {error}") from None
    if not reply.is_success:
        raise CommandError(f"POST {path} answered {reply.status_code}: {reply.text[:300]}")
    return reply.json()


def _wait_for(refund_id: uuid.UUID, wanted: State) -> str:
    """Gives the state that the refund has when the wait ends."""
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while True:
        state = Refund.objects.get(pk=refund_id).state
        if state in (wanted, State.SUCCEEDED, State.FAILED) or time.monotonic() > give_up_at:
            return state
        time.sleep(0.05)


def _withheld_id(provider: Provider) -> object:
    for body in provider.withheld_replies():
        return reduce(getitem, _ID_IN_A_REPLY[provider.name], json.loads(body))
    return "that of a withheld reply"
