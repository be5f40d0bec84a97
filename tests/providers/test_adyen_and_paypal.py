"""The further request fields of Adyen and PayPal, and what check_accounts tries on each."""

import json

import pytest

from refunds.domain.errors import InvalidInput
from tests.providers.helpers import MONEY, made_reply, request_for, send

SPLIT = {"type": "BalanceAccount", "account": "BA1", "amount": {"value": 2500}, "reference": "s"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("adyen", {"lineItems": []}),
        ("adyen", {"lineItems": [{"amountIncludingTax": 25.5}]}),
        ("adyen", {"splits": [{"type": "BalanceAccount"}]}),
        ("adyen", {"store": 7}),
        ("adyen", {"merchantRefundReason": "CUSTOMER_REQUEST"}),
        ("adyen", {"amount": {"value": 1}}),
        ("paypal", {"note_to_payer": ""}),
        ("paypal", {"note_to_payer": "Two\nlines"}),
        ("paypal", {"note_to_payer": "x" * 256}),
        ("paypal", {"invoice_id": "mine"}),
    ],
)
def test_a_bad_option_is_refused_by_name(scripted, name, options):
    with pytest.raises(InvalidInput, match=next(iter(options))):
        request_for(scripted(name), **options)


def test_adyens_options_give_the_same_bytes_in_any_order(scripted):
    adapter = scripted("adyen")
    request = request_for(adapter, splits=[SPLIT], capturePspReference="C1")
    turned = dict(reversed(SPLIT.items()))
    assert request == request_for(adapter, capturePspReference="C1", splits=[turned])
    assert json.loads(request.body)["splits"] == [SPLIT]


def test_adyens_receipt_may_leave_the_amount_out(scripted, server):
    status, body = made_reply("adyen")
    del body["amount"]
    server.reply(status, body)
    assert send(scripted("adyen")).refund.money == MONEY


@pytest.mark.parametrize(("name", "reads"), [("adyen", 1), ("paypal", 5)])
def test_each_read_passes_with_its_permission_and_fails_without(simulated, name, reads):
    provider, adapter = simulated(name)
    tried = [each.read for each in adapter.permissions() if each.read]
    assert [adapter.why_read_fails(read) for read in tried] == [None] * reads
    for kind in ("lookup", "list", "identity", "other"):
        provider.inject("refuse", status=403, on=kind, times="always")
    assert all("403" in adapter.why_read_fails(read) for read in tried)
    assert provider.all_refunds() == []
