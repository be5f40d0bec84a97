"""PayPal's short keys, its captures with no order, its account refusals and its search."""

from datetime import datetime, timedelta

import pytest

from refunds.api.replies import RefundReply
from refunds.models import Account, ProviderRefund, Refund
from refunds.providers.http import Answer, Http
from refunds.queries import queue
from refunds.queries.refunds import shown
from refunds.services import accounts
from tests.support.inbound import deliver, listen, sweep


@pytest.fixture
def provider_name():
    return "paypal"


def sale(desk):
    payment = desk.payment()
    desk.provider.drop_order(payment)
    return payment


@pytest.mark.parametrize("stored_days", [None, 44], ids=["new", "stored by 0.1.0"])
def test_no_replay_once_the_key_may_be_gone(desk, stored_days):
    desk.provider.inject("lagging_lookup")
    refund = desk.sent(fault="lost_reply")
    if stored_days:
        Refund.objects.update(replay_until=refund.first_sent_at + timedelta(days=stored_days))
    desk.work(hours=6, seconds=1)
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("unknown", 1)
    assert set(queue.Steps(queue.Filters(), desk.clock.now()).counts) == {"ask_provider"}
    told = datetime.fromisoformat(RefundReply(shown().get()).data["replay_until"])
    assert told == refund.first_sent_at + timedelta(hours=5)


@pytest.mark.parametrize("amount", ["100.00", "250.00"])
@pytest.mark.parametrize("way", ["replay", "webhook", "search"])
def test_a_capture_with_no_order_recovers_from_a_lost_reply(desk, way, amount):
    refund = desk.sent(amount, payment=sale(desk), fault="lost_reply")
    desk.work(hours=1 if way == "replay" else 7)
    if way == "webhook":
        assert [hook.type for hook in desk.provider.webhooks()] == ["PAYMENT.SALE.REFUNDED"]
        deliver(desk)
    if way == "search":
        sweep(desk)
    desk.work(minutes=1)
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)
    assert desk.open_cases() == []


def test_a_capture_with_no_order_takes_a_second_refund(desk):
    payment = sale(desk)
    refunds = [desk.sent(amount, payment=payment) for amount in ("10.00", "20.00")]
    assert [desk.state(each) for each in refunds] == ["succeeded"] * 2


def test_a_refund_that_nothing_lists_holds_ours(desk):
    refund = desk.approved(payment=sale(desk))
    desk.provider.add_outside_refund(refund.payment_reference, 10000)
    desk.work()
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("approved", 1)
    assert "neither which nor how much" in refund.hold


@pytest.mark.parametrize(
    ("status", "code", "trouble"),
    [
        (403, "PERMISSION_DENIED", "credentials"),
        (401, "INVALID_ACCOUNT_STATUS", "restricted"),
        (422, "PAYEE_ACCOUNT_RESTRICTED", "restricted"),
        (422, "PAYEE_ACCOUNT_LOCKED_OR_CLOSED", "restricted"),
        (422, "REFUND_FAILED_INSUFFICIENT_FUNDS", "balance"),
    ],
)
def test_a_refusal_about_the_account_keeps_every_refund_approved(desk, status, code, trouble):
    refunds = [desk.approved() for _ in range(3)]
    desk.provider.inject("refuse", status=status, code=code, times="always")
    for _ in range(4):
        desk.work(minutes=15)
    assert [desk.state(each) for each in refunds] == ["approved"] * 3
    assert (Account.objects.get().trouble, desk.open_cases()) == (trouble, ["account"])
    desk.provider.clear_faults()
    desk.work(hours=7)
    assert [len(desk.at_provider(each)) for each in refunds] == [1, 1, 1]
    assert desk.open_cases() == []


def test_a_capture_that_may_not_be_read_stops_no_other_refund(desk, monkeypatch):
    foreign, call = desk.approved(), Http.call

    def refuse_it(self, method, url, *args, **kwargs):
        if url.endswith(f"/captures/{foreign.payment_reference}"):
            return Answer(403, {}, b'{"name": "NOT_AUTHORIZED"}')
        return call(self, method, url, *args, **kwargs)

    monkeypatch.setattr(Http, "call", refuse_it)
    for _ in range(7):
        desk.work(hours=1)
    assert (desk.state(foreign), Account.objects.get().trouble) == ("approved", "")
    assert (desk.sent().state, desk.at_provider(foreign)) == ("succeeded", [])


def test_a_read_that_meets_a_restricted_account_does_not_blame_the_credentials(desk):
    refund = desk.approved()
    code = "INVALID_ACCOUNT_STATUS"
    desk.provider.inject("refuse", status=401, code=code, on="lookup", times="always")
    desk.work()
    assert (Account.objects.get().trouble, desk.at_provider(refund)) == ("restricted", [])
    desk.provider.clear_faults()
    desk.work(hours=1)
    assert (len(desk.at_provider(refund)), desk.open_cases()) == (1, [])


def test_reads_that_are_all_refused_stop_the_account(desk):
    desk.approved()
    desk.provider.inject("refuse", status=403, on="lookup", times="always")
    desk.work()
    assert Account.objects.get().trouble == "credentials"


def test_one_customers_closed_account_fails_only_that_refund(desk):
    desk.provider.inject("refuse", status=422, code="PAYER_ACCOUNT_LOCKED_OR_CLOSED")
    assert [desk.sent().state for _ in range(2)] == ["failed", "succeeded"]


def test_a_search_that_lags_for_hours_misses_nothing_and_is_no_failure(desk):
    desk.provider.limit_search(lag_seconds=8 * 3600)
    desk.clock.advance(minutes=1)
    made = desk.provider.add_outside_refund(desk.payment(), 500)
    for _ in range(9):
        assert not ProviderRefund.objects.exists()
        listen(desk, minutes=55)
    assert ProviderRefund.objects.get().provider_id == made.id
    assert desk.open_cases() == ["outside_refund"]


def test_a_search_with_too_many_rows_is_split(desk):
    desk.provider.limit_search(most_rows=2)
    for _ in range(7):
        desk.clock.advance(minutes=20)
        desk.provider.add_outside_refund(desk.payment(), 500)
    sweep(desk)
    assert ProviderRefund.objects.count() == 7


def test_after_a_restore_only_what_the_search_has_reached_counts(desk):
    desk.provider.limit_search(lag_seconds=3 * 3600)
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())
    listen(desk, hours=25)
    assert accounts.why_not_resumable(Account.objects.get())
    listen(desk, hours=3)
    assert accounts.why_not_resumable(Account.objects.get()) is None


def test_the_note_to_the_payer_is_sent(desk):
    refund = desk.sent(provider_options={"note_to_payer": "Désolé!"})
    assert desk.at_provider(refund)[0].details["note_to_payer"] == "Désolé!"
