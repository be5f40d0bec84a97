"""What the adapters put on the wire, against the providers' published schemas."""

import json

import pytest

from tests.providers.helpers import LONG_AGO, changes, read, send, stripe_refund, walk
from tests.providers.test_ledger import ENTRY, NO_ENTRIES
from tests.providers.test_lookups import answer, capture, intent, order, page
from tests.support.schemas import check_graphql, check_request


def check(spec, request):
    path, _, query = request.path.partition("?")
    check_request(spec, "POST" if request.body else "GET", path, query=query, body=request.body)


def test_stripe(scripted, server):
    adapter = scripted("stripe")
    answer(server, stripe_refund(), stripe_refund())
    (
        send(adapter, reverse_transfer=True, refund_application_fee=False),
        send(adapter, "ch_1", reason="duplicate", instructions_email="a@shop.example"),
    )
    first = page(stripe_refund(), has_more=True)
    answer(server, intent(first), first, page(), stripe_refund())
    read(adapter, known_refund_ids=["re_2"])
    answer(server, intent()["latest_charge"], page(), page(), page())
    read(adapter, "ch_1"), walk(adapter, LONG_AGO)
    assert len(server.received) == 10
    for request in server.received:
        check("stripe", request)


def test_fragment(scripted, server):
    adapter = scripted("fragment")
    answer(server, {}, {}, {}, {}, NO_ENTRIES, {})
    send(adapter, parameters={"note": "x"}), read(adapter), adapter.check_credentials()
    changes(adapter, LONG_AGO), adapter.ledger().post(ENTRY)
    assert len(server.received) == 6
    for request in server.received:
        check_graphql(**json.loads(request.body))
        assert b"clientSecret" not in request.body


@pytest.mark.parametrize(
    ("name", "spec"), [("adyen", "adyen-checkout"), ("paypal", "paypal-payments")]
)
def test_a_json_refund_request(scripted, server, name, spec):
    answer(server, {})
    send(scripted(name))
    check(spec, server.received[0])


def test_paypals_lookup(scripted, server):
    answer(server, capture(), order(), {})
    read(scripted("paypal"), known_refund_ids=["R1"])
    for part, request in zip(("payments", "orders", "payments"), server.received, strict=True):
        check(f"paypal-{part}", request)
