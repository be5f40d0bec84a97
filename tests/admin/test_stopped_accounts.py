"""What the queue says of an account that is paused or failing, and what Resume does."""

import pytest

from refunds.domain.evidence import AccountFault
from refunds.models import Account, AuditEntry, Case, Refund
from refunds.providers.base import Adapter
from refunds.store import circuit_breaker
from refunds.store.commit import commit


def fail(side, fault):
    def step(unit):
        account = unit.lock_account("stripe")
        setattr(account, f"{side}_trouble", fault)
        setattr(account, f"failed_{side}s", 1)

    commit(step)


def test_refunds_of_a_paused_account_are_not_called_next_in_line(desk, as_):
    operator = as_("operator")
    desk.approved()
    assert "next in line" in operator.get("index", tab="desk").words

    operator.post("pause", "stripe")

    words = operator.get("index", tab="desk").words
    assert "next in line" not in words
    assert "It waits until the account stripe sends again." in words


def test_resume_asks_with_the_count_and_a_total_for_each_currency(desk, as_):
    as_("operator").post("pause", "stripe")
    desk.approved("10.00"), desk.approved("5.50"), desk.approved("7.00", currency="EUR")
    desk.request("99.00")

    page = as_("operator").get("index")

    assert "3 approved refunds on stripe, €7.00 and $15.50 in all, will be sent" in page.text


def test_resume_from_a_page_that_knew_of_no_duplicate_warns_first(desk, as_):
    operator, refund = as_("operator"), desk.sent()
    desk.provider.add_outside_refund(
        refund.payment_reference, refund.amount_minor, marker=refund.key
    )
    operator.post("lookup", refund.pk)

    page = operator.post("resume", "stripe", duplicates="0")

    assert "1 open case of “Refunded twice”" in page.words
    assert Account.objects.get().paused
    operator.post("resume", "stripe", **dict(page.context["fields"]))
    assert not Account.objects.get().paused


@pytest.mark.parametrize("side", ["read", "send"])
def test_an_account_stays_red_until_its_credentials_work(desk, as_, monkeypatch, side):
    fail(side, AccountFault.CREDENTIALS)
    with monkeypatch.context() as patch:
        patch.setattr(Adapter, "check_credentials", lambda self: "The key has expired.")
        words = as_("operator").post("resume", "stripe").words

    assert "has yet to work again. The key has expired." in words
    assert "stripe Credentials refused" in words
    assert "stripe Sending" in as_("operator").post("resume", "stripe").words


def test_only_a_send_shows_that_a_low_balance_is_over(desk, as_):
    refund = desk.approved()
    fail("send", AccountFault.BALANCE)

    assert "stripe Balance too low" in as_("operator").post("resume", "stripe").words
    desk.work()

    assert (len(desk.at_provider(refund)), desk.open_cases()) == (1, [])


def test_resume_wakes_a_refund_that_waits_on_a_recheck(desk, as_):
    operator, refund = as_("operator"), desk.sent(fault="lost_request")
    operator.post("pause", "stripe")
    for _ in range(3):
        desk.work(minutes=10)
    assert Refund.objects.get().next_action_at > desk.clock.now()

    operator.post("resume", "stripe")
    desk.work()

    assert len(desk.at_provider(refund)) == 1


def test_every_pause_keeps_its_reason_and_its_name(desk, as_):
    as_("operator").post("pause", "stripe", reason="Outage")
    for _ in range(2):
        as_("second_operator").post("pause", "stripe", reason="Fraud check")
    commit(lambda unit: circuit_breaker.pause(unit, "stripe", reason="A duplicate."))

    assert Case.objects.get().summary == (
        "Paused by operator: Outage · Also paused by second_operator: Fraud check"
        " · Also paused by desk: A duplicate."
    )
    assert AuditEntry.objects.filter(action="paused").count() == 3
