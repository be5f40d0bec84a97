"""What is Stripe's alone: its options, currencies, trace numbers and permissions."""

import pytest

from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from tests.providers.helpers import KEY, LONG_AGO, read, request_for, send, stripe_refund
from tests.providers.test_lookups import answer, intent, page

FORBIDDEN = {"error": {"type": "invalid_request_error", "message": "rk_test_**ab lacks it."}}


@pytest.mark.parametrize("currency", ["BGN", "ANG", "HRK", "SLL"])
def test_a_payment_in_a_withdrawn_currency_is_read(simulated, currency):
    provider, adapter = simulated("stripe")
    payment = provider.add_payment(10000, currency)
    provider.add_outside_refund(payment, 250)
    assert read(adapter, payment).refunds[0].money == Money.parse("2.50", currency)


@pytest.mark.parametrize("method", ["klarna", "us_bank_transfer"])
def test_any_methods_trace_number_is_read(simulated, method):
    provider, adapter = simulated("stripe")
    refund = send(adapter, provider.add_payment(10000, method=method)).refund
    assert refund.trace_number == f"trace{refund.id[3:15]}"


def test_options_reach_stripe_in_one_order(simulated):
    provider, adapter = simulated("stripe")
    payment, texts = provider.add_payment(10000), {"instructions_email": "a+b@shop.example"}
    send(adapter, payment, metadata={"order": "1&2=3", "a b": "é"}, reason="duplicate", **texts)
    details = provider.refunds_for(payment)[0].details
    assert details["metadata"] == {"refund_desk_key": KEY, "order": "1&2=3", "a b": "é"}
    assert details.items() >= {"reason": "duplicate", **texts}.items()
    one, other = {"a": "1", "b": "2"}, {"b": "2", "a": "1"}
    assert request_for(adapter, metadata=one) == request_for(adapter, metadata=other)


@pytest.mark.parametrize(
    "options",
    [
        {"metadata": {"refund_desk_key": "another"}},
        {"metadata": {"a][b": "x"}},
        {"metadata": {"a": ""}},
        {"metadata": {"a": 1}},
        {"metadata": {"a" * 41: "x"}},
        {"metadata": {"a": "x" * 501}},
        {"metadata": {str(n): "x" for n in range(50)}},
        {"instructions_email": "nobody"},
        {"reason": "Item returned"},
    ],
)
def test_an_option_that_stripe_would_refuse_is_refused_at_once(scripted, options):
    with pytest.raises(InvalidInput, match=f"option {next(iter(options))} must be"):
        request_for(scripted("stripe"), **options)


def test_a_key_that_cannot_tell_a_release_fails_that_payment_alone(scripted, server):
    candidate = stripe_refund(amount=1000, metadata={})
    answer(server, intent(page(candidate), amount=10000, amount_refunded=1000))
    server.reply(403, FORBIDDEN)
    failed = read(scripted("stripe"))
    assert ("balance_read" in failed.detail, failed.fault) == (True, None)
    assert failed.is_about_one_payment


def test_a_connected_account_that_refuses_us_counts_against_no_other(scripted, server):
    server.reply(403, FORBIDDEN)
    failed = read(scripted("stripe"), options={"connected_account": "acct_1"})
    assert (failed.fault, failed.is_about_one_payment) == (None, True)


def test_a_fetched_report_does_not_call_a_transfer_reversal_a_refund(scripted, server):
    source = stripe_refund(id="pyr_1", metadata={}, source_transfer_reversal="trr_1")
    figures = {"amount": -2500, "fee": 0, "net": -2500, "currency": "usd", "created": 1700000000}
    debit = {"id": "txn_1", "reporting_category": "refund", "source": source, **figures}
    answer(server, page(), page(debit))
    report = scripted("stripe").fetch_period(since=LONG_AGO, until=LONG_AGO, earliest=LONG_AGO)
    assert b",transfer_reversal,pyr_1," in report.content


def test_each_permission_is_tried_by_a_read_of_its_own(scripted, server):
    adapter = scripted("stripe")
    reads = [each.read for each in adapter.permissions() if each.read]
    for each in reads:
        server.reply(403, FORBIDDEN)
        assert "[secret] lacks it" in adapter.why_read_fails(each)
    lists = {request.path.partition("?")[0].removeprefix("/v1/") for request in server.received}
    for_settlement = {"balance_transactions", "payouts"}
    assert lists == {"charges", "payment_intents", "events", "disputes", *for_settlement}


@pytest.mark.parametrize(("code", "is_one"), [("lock_timeout", True), ("rate_limit", False)])
def test_a_busy_payment_is_no_fault_of_the_account(simulated, code, is_one):
    provider, adapter = simulated("stripe")
    provider.inject("failing_lookup", status=429, code=code)
    assert read(adapter, provider.add_payment(10000)).is_about_one_payment == is_one
