import graphql
import pytest

from refunds.simulator.dialects.fragment.documents import schema
from tests.simulator.callers import LOOKUP, REFUND
from tests.support.schemas import check_graphql, fragment_schema

ADD = """mutation($entry: LedgerEntryInput!) { result: addLedgerEntry(ik: "e1", entry: $entry) {
  ... on AddLedgerEntryResult { isIkReplay entry { id reversalPosition } }
  ... on Error { code } } }"""
REVERSE = """mutation($id: ID!) { result: reverseLedgerEntry(id: $id) {
  ... on ReverseLedgerEntryResult { isIkReplay reversingLedgerEntry { id } } } }"""
ENTRIES = """query($hidden: Boolean) { ledger(ledger: {ik: "main"}) { ledgerEntries(filter:
  {ledgerEntry: {equalTo: {ik: "e1"}}, showHidden: $hidden}) { nodes { reversalPosition } } } }"""
PAYMENTS = """query($after: String) { ledger(ledger: {ik: "main"}) {
  payments(first: 2, after: $after) { nodes { ik } pageInfo { hasNextPage endCursor } } } }"""
ENTRY = {"ledger": {"ik": "main"}, "type": "refund", "parameters": {"amount": "2500"}}


@pytest.fixture
def name():
    return "fragment"


def result(reply):
    return reply.json()["data"]["result"]


def test_a_replay_is_marked_and_posts_nothing(provider, caller, payment):
    provider.start_refunds_as("pending")
    first = caller.result(caller.send(payment, amount=100_00))
    provider.settle(first["refund"]["id"])
    before = provider.ledger_entries(payment)
    replay = caller.result(caller.send(payment, amount=100_00))

    assert (first["isIkReplay"], first["refund"]["status"]) == (False, "processing")
    assert replay == first | {"isIkReplay": True}
    assert [entry.posted_by for entry in before] == ["provider"] * 4
    assert provider.ledger_entries() == before


def test_a_failed_refund_posts_its_own_entry(provider, caller, payment):
    provider.fail(caller.refund_id(caller.send(payment)))

    assert [(each.type, each.amount_minor) for each in provider.ledger_entries()[-2:]] == [
        ("refund_initiated", -2500),
        ("refund_failed", 2500),
    ]


def test_a_posting_whose_reply_is_spoiled_posts_once(provider, caller):
    provider.inject("html_body", on="ledger")
    caller.ask(ADD, entry=ENTRY)

    assert result(caller.ask(ADD, entry=ENTRY))["isIkReplay"]
    changed = result(caller.ask(ADD, entry=ENTRY | {"type": "other"}))
    assert changed["code"] == "ik_request_body_mismatch"
    assert [entry.posted_by for entry in provider.ledger_entries()] == ["client"]


def test_after_a_reversal_the_same_key_posts_anew(caller):
    def positions(hidden):
        entries = caller.ask(ENTRIES, hidden=hidden).json()["data"]["ledger"]["ledgerEntries"]
        return [node["reversalPosition"] for node in entries["nodes"]]

    entry = result(caller.ask(ADD, entry=ENTRY))["entry"]
    reversal = result(caller.ask(REVERSE, id=entry["id"]))
    twice = result(caller.ask(REVERSE, id=reversal["reversingLedgerEntry"]["id"]))
    assert twice == reversal | {"isIkReplay": True}
    assert positions(hidden=False) == []

    assert result(caller.ask(ADD, entry=ENTRY))["isIkReplay"] is False
    assert (positions(hidden=False), positions(hidden=True)) == ([3], [3, 2, 1])


def test_payments_are_listed_by_page(provider, caller):
    added = provider.add_payments(3, 100)
    first = caller.ask(PAYMENTS).json()["data"]["ledger"]["payments"]
    cursor = first["pageInfo"]["endCursor"]
    second = caller.ask(PAYMENTS, after=cursor).json()["data"]["ledger"]["payments"]

    assert [node["ik"] for node in first["nodes"] + second["nodes"]] == added[::-1]
    assert (first["pageInfo"]["hasNextPage"], second["pageInfo"]["hasNextPage"]) == (True, False)


def test_a_payment_is_found_by_id_or_by_key_and_ledger(provider, caller, payment):
    def is_found(**target):
        return caller.ask(LOOKUP, target=target).json()["data"]["payment"] is not None

    assert is_found(id=provider.other_id(payment))
    assert is_found(ik=payment, ledger={"ik": "main"})
    assert not is_found(ik=payment, ledger={"ik": "other"})
    assert not is_found(id=payment)


@pytest.mark.parametrize("bad", [{"key": "a:b"}, {"key": None}, {"amount": 25}, {"target": 1}])
def test_an_invalid_request_has_errors_and_no_effect(provider, caller, payment, bad):
    good = {"key": "k", "amount": "25", "target": {"id": provider.other_id(payment)}}

    assert list(caller.ask(REFUND, **good | bad).json()) == ["errors"]
    assert provider.all_refunds() == []


def test_the_served_schema_is_a_part_of_the_reference_one():
    changes = graphql.find_breaking_changes(schema(), fragment_schema())

    assert [change.description for change in changes] == []
    check_graphql(ADD, {"entry": ENTRY})
    with pytest.raises(AssertionError):
        check_graphql(ADD, {"entry": {"colour": "red"}})
