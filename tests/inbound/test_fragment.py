import json

import pytest

from reconciliation.inbound import provider_events
from refunds import clients
from refunds.domain.evidence import Source
from tests.support.inbound import listen


@pytest.fixture
def provider_name():
    return "fragment"


def test_a_refund_of_a_missing_payment_fails_unsent(desk):
    refund = desk.sent(payment="no-such-order")
    assert (refund.state, desk.provider.call_count("send")) == ("failed", 0)


def test_a_misspelt_ledger_fails_no_refund(desk):
    refund = desk.approved()
    desk.configure_account(ledger="misspelt")
    desk.work()
    assert (desk.state(refund), desk.at_provider(refund)) == ("approved", [])


def test_a_dispute_event_holds_the_payments_refund(desk):
    refund = desk.approved()
    data = {"payment": {"ik": refund.payment_reference}, "event": {"dispute": {"id": "d_1"}}}
    body = json.dumps({"type": "payment.dispute_chargeback_created", "data": data}).encode()
    (event,) = clients.adapter_for(desk.account).read_webhook(body)
    provider_events.store(desk.account, Source.WEBHOOK, {"evt_1:0": event})
    listen(desk)
    desk.work()

    assert (desk.state(refund), desk.at_provider(refund)) == ("approved", [])
    assert "disputed" in refund.hold
    assert not provider_events.waiting(desk.account, Source.WEBHOOK).exists()
