"""A rehearsal from start to end, in a database that holds nothing else."""

from collections.abc import Callable, Iterator
from pathlib import Path

from django.core.management.base import CommandError

from refunds import clients, configuration
from refunds.domain.states import State
from refunds.models import ProviderRefund, Refund
from refunds.providers.sandbox import sandbox_for
from refunds.rehearsal import assumptions, checks, payment
from refunds.rehearsal.checks import Check, NotTestable, Row
from refunds.rehearsal.faults import Faults
from refunds.rehearsal.tap import Tap
from refunds.worker.inline import work_until_idle

# A rehearsal skips one call's timeout on the desk's clock, which must not look like a wrong clock.
TIMING = {"recheck_seconds": [0.1, 0.5, 1, 2, 5], "call_timeout_seconds": 20}


def config_for(account: str, path: Path) -> configuration.Config:
    """That account alone: no subscriber, alert or ledger of the real desk hears of a rehearsal."""
    tables = configuration.read_tables(path).get("accounts")
    accounts = tables if isinstance(tables, dict) else {}
    if not isinstance(accounts.get(account), dict):
        names = ", ".join(accounts) or "none"
        raise CommandError(f"The account {account[:70]!r} is not in {path}. It has: {names}.")
    config = configuration.parse({"accounts": {account: accounts[account] | TIMING}})
    if config.accounts[account].mode == "watch":
        raise CommandError(f"The account {account} is in watch mode, and never sends a refund.")
    return config


def rehearse(
    account: str,
    tap: Tap,
    *,
    payment_id: str | None = None,
    currency: str | None = None,
    say: Callable[[str], None],
) -> None:
    adapter = clients.adapter_for(account)
    tap.attach(adapter)
    sandbox, label = sandbox_for(adapter), adapter.capabilities.label
    paid = payment.prepare(sandbox, payment_id, currency)
    say(f"Rehearsing on {account}, with small refunds of the test payment {paid.id}.")
    faults = Faults(account, paid, tap)

    def script() -> Iterator[tuple[str, Iterator[Row]]]:
        yield "The reply is withheld", faults.lost_reply()
        yield "The request is never sent", faults.lost_request()
        yield "The worker dies before it records the reply", faults.death()
        yield "Two workers race", faults.race()
        yield "The database goes back to before the send", faults.rollback()
        first = faults.refunds[0]
        yield "The desk's records", _records(first)
        # Last, because a duplicate that these make would stop the desk.
        yield "The first request is repeated", assumptions.repeated_key(sandbox, paid, tap, first)
        yield f"What else the desk assumes of {label}", others()

    def others() -> Iterator[Row]:
        yield from assumptions.marker_and_changed_request(sandbox, paid)
        yield assumptions.missing_payment(sandbox)
        yield from assumptions.out_of_reach()

    parts: list[tuple[str, list[Row]]] = []
    try:
        for title, measured in script():
            parts.append((title, list(measured)))
    finally:  # What was measured is shown, whatever stopped the rest.
        say(checks.table(parts))
    rows = [row for _, part in parts for row in part]
    results = [row.holds for row in rows if isinstance(row, Check)]
    if not adapter.capabilities.has_lookup:
        say(
            f"Refunds could not be counted at {label}, only in its replies. "
            f"Check there that {paid.id} has {payment.REFUNDS - 1} new ones, no two alike."
        )
    tally = (
        f"{results.count(True)} held, {results.count(False)} failed, "
        f"{len(rows) - len(results)} not testable here."
    )
    if not all(results):
        raise CommandError(tally)
    say(tally)


def _records(first: Refund) -> Iterator[Row]:
    work_until_idle(limit=10)
    first.refresh_from_db()
    name = "Final state of the first refund"
    if first.state == State.PENDING:
        yield NotTestable(name, "it is still pending")
    else:
        at_provider = ProviderRefund.objects.filter(refund=first)
        statuses = at_provider.values_list("provider_status", flat=True)
        yield Check(name, State.SUCCEEDED, first.state, ", ".join(statuses))
    if first.state == State.SUCCEEDED:
        yield checks.journal(clients.adapter_for(first.account_id).capabilities, first.pk)
    yield checks.breaches()
