from dataclasses import replace
from datetime import UTC, datetime

import pytest

from refunds.domain.evidence import Outcome
from refunds.providers.http import no_deadline
from refunds.providers.ledger import LedgerEntry, PostedEntry
from tests.providers.helpers import config_for
from tests.support.providers import ADAPTERS

ENTRY = LedgerEntry(
    key="journal-1",
    type="refund",
    parameters={"amount": "2500"},
    posted=datetime(2026, 3, 2, tzinfo=UTC),
)
NO_ENTRIES = {"data": {"ledger": {"ledgerEntries": {"nodes": []}}}}


@pytest.mark.parametrize("name", ADAPTERS)
def test_the_capability_says_who_has_a_ledger(connect, name):
    adapter = connect(config_for(name, "http://127.0.0.1"))
    assert (adapter.ledger() is not None) == adapter.capabilities.takes_postings


def test_a_lost_reply_posts_once(simulated):
    provider, adapter = simulated("fragment")
    assert adapter.ledger().find(ENTRY.key) is None
    provider.inject("lost_reply", on="ledger")
    assert adapter.ledger().post(ENTRY).outcome is Outcome.UNKNOWN
    again = adapter.ledger().post(ENTRY)
    (entry,) = provider.ledger_entries()
    assert (again.entry, again.replayed) == (PostedEntry(id=entry.id), True)


def test_while_the_list_lags_the_key_protects_the_posting(simulated, monkeypatch):
    provider, adapter = simulated("fragment")
    ledger = adapter.ledger()
    monkeypatch.setattr(ledger, "find", lambda key: None)
    assert [ledger.post(ENTRY).replayed for _ in range(2)] == [False, True]
    assert ledger.post(replace(ENTRY, parameters={"amount": "1"})).outcome is Outcome.UNKNOWN
    assert len(provider.ledger_entries()) == 1


@pytest.mark.parametrize(("looks_first", "entries"), [(True, 2), (False, 3)])
def test_a_late_retry_after_a_reversal_posts_nothing(simulated, monkeypatch, looks_first, entries):
    provider, adapter = simulated("fragment")
    ledger = adapter.ledger()
    first = ledger.post(ENTRY).entry
    reverse = "mutation Reverse($id: ID!) { reverseLedgerEntry(id: $id) { __typename } }"
    adapter.oauth.write(adapter.mutation(reverse, id=first.id), no_deadline)
    if not looks_first:  # The control: it shows that the trap is there.
        monkeypatch.setattr(ledger, "find", lambda key: None)
    assert ledger.post(ENTRY).outcome is Outcome.MADE
    assert len(provider.ledger_entries()) == entries
    found = adapter.ledger().find(ENTRY.key)
    assert found == PostedEntry(id=first.id)


def test_nothing_is_posted_after_a_failed_lookup(scripted, server):
    server.reply(500)
    assert scripted("fragment").ledger().post(ENTRY).outcome is Outcome.NOT_SENT
    assert len(server.received) == 1


def test_a_refusal_names_its_cause(scripted, server):
    error = {"__typename": "BadRequestError", "code": "400", "message": "No such type."}
    server.reply(200, NO_ENTRIES)
    server.reply(200, {"data": {"addLedgerEntry": error | {"retryable": False}}})
    posting = scripted("fragment").ledger().post(ENTRY)
    assert posting.outcome is Outcome.REFUSED
    assert "No such type." in posting.detail
