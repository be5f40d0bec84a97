"""A provider's refusal of a mistake, a debt's currency, and an applied refund under repair."""

import pytest

from reconciliation.verify.invariants import find_breaches
from refunds import clock
from refunds.models import Case
from refunds.queries.queue import Filters, open_cases
from tests.admin.conftest import Visitor
from tests.api.test_owed_across_features import (
    WIRE,
    adjust,
    ask,
    at_provider,
    made,
    outstanding,
    refused,
    send,
)
from tests.support import inbound
from tests.support.books import ledger

on_adyen = pytest.mark.parametrize("provider_name", ["adyen"])


@pytest.fixture(autouse=True)
def verified(desk):
    yield
    assert list(find_breaches()) == []


def steps(refund):
    cases = open_cases(Filters(), clock.now()).filter(refund=refund, kind="failed")
    return [case.step for case in cases]


def assert_is_mistake(api, desk, refund):
    assert (desk.state(refund), outstanding(api), ledger()) == ("failed", [], {})
    assert steps(refund) == ["correct"]
    page = Visitor(desk.cast.operator).get("refund", refund.pk).words
    assert "Correct this request" in page
    assert "still owed" not in page


@on_adyen
@pytest.mark.parametrize("wrong", [{"payment": "NOSUCHPAYMENT001"}, {"currency": "EUR"}])
def test_what_adyen_refuses_as_a_mistake_makes_no_debt(api, desk, wrong):
    right = {"payment": desk.payment(), "currency": "USD"}
    refund = desk.sent("560.00", **right | wrong)
    assert_is_mistake(api, desk, refund)
    send(desk, made(ask(api, refund, "replace", amount="56.00", **right)))
    assert (at_provider(desk), outstanding(api), desk.open_cases()) == ([56_00], [], [])


@pytest.mark.parametrize(
    ("provider_name", "status", "code"),
    [("stripe", 400, "amount_too_large"), ("paypal", 422, "REFUND_AMOUNT_EXCEEDED")],
)
def test_too_much_is_a_mistake_whoever_finds_it(api, desk, status, code):
    desk.provider.inject("refuse", status=status, code=code)
    refund = desk.sent()
    assert_is_mistake(api, desk, refund)
    send(desk, made(ask(api, refund, "replace", amount="56.00")))
    assert (at_provider(desk), outstanding(api)) == ([56_00], [])


@on_adyen
def test_a_mistake_that_adyen_names_by_webhook_makes_no_debt(api, desk, monkeypatch):
    monkeypatch.setattr(
        "refunds.simulator.dialects.adyen.LOW_BALANCE", "Requested refund amount too high"
    )
    desk.provider.low_balance()
    refund = desk.sent()
    inbound.deliver(desk)
    assert_is_mistake(api, desk, refund)
    assert at_provider(desk) == []


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_a_refused_replacement_leaves_the_debt_in_its_currency(api, desk):
    first = refused(desk)
    second = send(desk, made(ask(api, first, "replace")), "already_refunded")
    assert (second.state, outstanding(api), steps(second)) == ("failed", ["56.00"], ["failed"])
    reply = ask(api, second, "replace", amount="1.00", currency="EUR")
    assert (reply.status_code, "must be in USD" in reply.text) == (409, True)
    send(desk, made(ask(api, second, "replace")))
    assert (at_provider(desk), outstanding(api)) == ([56_00], [])


@on_adyen
@pytest.mark.parametrize("is_repaired", [True, False])
def test_an_applied_refund_that_may_be_repaired_is_not_paid_again(api, desk, is_repaired):
    refund = refused(desk)
    outside = desk.provider.add_outside_refund(refund.payment_reference, 56_00)
    inbound.deliver(desk)
    terms = {"method": "outside_refund", "external_reference": outside.id}
    adjust(api, refund, "56.00", **WIRE | terms)
    desk.clock.advance(hours=1)
    desk.provider.fail(outside.id, reason="")
    inbound.deliver(desk)

    wire = ask(api, refund, "adjustments", amount="56.00", note="Wired", **WIRE)
    for reply in (wire, ask(api, refund, "replace")):
        assert (reply.status_code, "may still repair" in reply.text) == (409, True)
    assert (outstanding(api), steps(refund)) == (["56.00"], ["await_repair"])

    desk.clock.advance(hours=1)
    if is_repaired:
        desk.provider.repair(outside.id)
        inbound.deliver(desk)
        assert ask(api, refund, "replace").status_code == 409
    else:
        case = Case.objects.get(kind="late_failure", refund=None)
        for who in ("operator", "approver"):
            api.post(who, f"cases/{case.pk}/close/", resolution="not_owed", note="Adyen says so")
        assert steps(refund) == ["failed"]
        send(desk, made(ask(api, refund, "replace")))
    assert (at_provider(desk), outstanding(api)) == ([56_00], [])
    assert ledger() == {"Refunds": 56_00, "adyen clearing": -56_00}
