"""Fragment's missing payments, and its webhooks as its SDK's fixtures show them."""

import json

import pytest

from refunds.domain.evidence import Status
from tests.providers.helpers import read
from tests.providers.test_lookups import answer

NOT_FOUND = {"errors": [{"message": "Didn't find it"}]}


def event(adapter, kind, **details):
    data = {"payment": {"id": "p_1", "ik": "order-17"}, "ledger": {"ik": "main"}, "event": details}
    return adapter.read_webhook(json.dumps({"type": f"payment.{kind}", "data": data}).encode())


def test_a_missing_payment_is_told_from_a_missing_ledger(simulated, connect):
    provider, adapter = simulated("fragment")
    payment = provider.add_payment(10000)
    assert read(adapter, "no-such-order").no_such_payment
    failed = read(connect(provider.account_config(), ledger="misspelt"), payment)
    assert not failed.no_such_payment
    assert "no ledger" in failed.detail


@pytest.mark.parametrize("ledger", [{"id": "l_1"}, None])
@pytest.mark.parametrize(
    "body", [NOT_FOUND, NOT_FOUND | {"data": None}, {"data": {"payment": None}}]
)
def test_each_form_of_a_miss_needs_a_ledger_that_reads(scripted, server, body, ledger):
    answer(server, body, {"data": {"ledger": ledger}})
    assert read(scripted("fragment")).no_such_payment is bool(ledger)


def test_a_payment_that_nobody_paid_has_nothing_to_refund(scripted, server):
    payment = {"ik": "order-17", "amount": "900", "refundedAmount": "0", "refunds": {"nodes": []}}
    answer(server, {"data": {"payment": payment | {"status": "needs_payment_method"}}})
    assert read(scripted("fragment")).captured.minor == 0


@pytest.mark.parametrize(
    ("kind", "status"),
    [
        ("refund_initiated", Status.PENDING),
        ("refund_settled", Status.SUCCEEDED),
        ("refund_failed", Status.FAILED),
        ("refund_something_new", None),
    ],
)
def test_an_events_type_gives_the_refunds_status(scripted, kind, status):
    (found,) = event(scripted("fragment"), kind, refund={"id": "r_1", "ik": "rd_01"})
    assert (found.payment_id, found.refund_id, found.marker) == ("order-17", "r_1", "rd_01")
    assert found.claimed_status is status


def test_only_refunds_and_disputes_are_followed(scripted):
    adapter = scripted("fragment")
    assert event(adapter, "settled") == ()
    assert event(adapter, "refund_failed", refund={"id": 7})[0].unreadable
    (found,) = event(adapter, "dispute_chargeback_created", dispute={"id": "d_1"})
    assert (found.dispute.id, found.dispute.payment_id) == ("d_1", "order-17")
