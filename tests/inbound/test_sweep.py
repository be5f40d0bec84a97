from datetime import timedelta

import pytest

from reconciliation import processing
from reconciliation.models import Sweep
from refunds import clients
from refunds.domain.errors import Conflict
from refunds.models import Case, ProviderRefund
from refunds.rate_limiter import RateLimiter
from refunds.services import accounts
from tests.support.inbound import listen, sweep

each_listing_provider = pytest.mark.parametrize("provider_name", ["stripe", "fragment", "paypal"])


def outside(desk, payment=None, amount_minor=20_00, **details):
    return desk.provider.add_outside_refund(payment or desk.payment(), amount_minor, **details)


def on_record():
    return set(ProviderRefund.objects.values_list("provider_id", flat=True))


@each_listing_provider
def test_the_sweep_starts_from_when_the_account_was_configured(desk):
    earlier = desk.clock.now() - timedelta(days=2)
    outside(desk, created_at=earlier)
    outside(desk, created_at=earlier, status="failed")
    desk.clock.advance(minutes=1)
    new = outside(desk)
    listen(desk, days=3)

    assert (on_record(), desk.open_cases()) == ({new.id}, ["outside_refund"])


def test_nothing_is_asked_between_sweeps(desk):
    desk.configure_account(sweep_seconds=60)
    desk.clock.advance(seconds=59)
    assert list(processing.accounts_with_work()) == []
    desk.clock.advance(seconds=2)
    assert list(processing.accounts_with_work()) == [desk.account]
    listen(desk)

    assert list(processing.accounts_with_work()) == []
    assert desk.provider.call_count() == 3 + 1  # The lists, and once whose key it is.


def test_a_failed_page_is_resumed_and_not_started_over(desk):
    desk.configure_account(mode="shared")
    made = {outside(desk).id for _ in range(110)}
    desk.provider.inject("failing_lookup", page=2)
    sweep(desk)
    assert len(on_record()) == 100

    calls = desk.provider.call_count()
    listen(desk, seconds=6)
    assert (on_record(), desk.provider.call_count() - calls) == (made, 3)


@pytest.mark.parametrize(("lag", "wait"), [({"minutes": 14}, 300), ({"hours": 20}, 86400)])
def test_a_refund_that_the_list_shows_late_is_found(desk, lag, wait):
    desk.configure_account(sweep_seconds=300)
    listen(desk, days=2)
    late = outside(desk, created_at=desk.clock.now() - timedelta(**lag))
    listen(desk, seconds=wait)

    assert on_record() == {late.id}


def test_retry_after_is_respected(desk):
    desk.provider.inject("refuse", on="list", status=429, retry_after=90)
    sweep(desk)
    listen(desk, seconds=80)
    assert desk.provider.call_count("list") == 1

    listen(desk, seconds=11)
    assert desk.provider.call_count("list") == 4


def test_each_call_of_a_sweep_waits_for_a_quarter_of_the_limit_and_for_the_whole(desk, monkeypatch):
    gaps = []
    monkeypatch.setattr(
        RateLimiter, "wait_for_turn", lambda limiter: gaps.append(limiter._interval)
    )
    desk.configure_account(requests_per_second=20)
    desk.provider.dispute(desk.payment())
    sweep(desk)

    assert desk.provider.call_count("lookup") > 0
    of_the_sweep = desk.provider.call_count() - desk.provider.call_count("identity")
    assert gaps == pytest.approx([1 / 20, *[1 / 5, 1 / 20] * of_the_sweep], rel=0.05)


def test_a_key_that_may_not_list_has_one_case_and_stops_no_refund(desk):
    desk.provider.inject("refuse", on="list", status=403, times="always")
    for _ in range(7):
        listen(desk, hours=1)
    assert desk.sent().state == "succeeded"
    assert "cannot be listed" in Case.objects.get().summary

    desk.provider.clear_faults()
    listen(desk, hours=1)
    assert desk.open_cases() == []


@pytest.mark.parametrize("provider_name", ["stripe", "paypal"])
def test_a_chargeback_is_set_against_a_refund_from_before_the_desk(desk):
    made = outside(desk, created_at=desk.clock.now() - timedelta(days=20))
    desk.provider.dispute(made.payment_id)
    sweep(desk)

    assert desk.open_cases() == ["dispute"]


@each_listing_provider
def test_a_failure_that_was_repaid_between_sweeps_opens_no_case_at_all(desk):
    desk.configure_account(mode="shared")
    first = outside(desk)
    listen(desk, days=2)
    desk.provider.fail(first.id)
    second = outside(desk, first.payment_id)
    sweep(desk)

    assert (on_record(), Case.objects.count()) == ({first.id, second.id}, 0)


def test_a_suspected_double_ends_when_one_of_the_two_fails(desk):
    desk.configure_account(mode="shared")
    first = outside(desk)
    desk.clock.advance(minutes=1)
    outside(desk, first.payment_id)
    sweep(desk)
    assert desk.open_cases() == ["outside_refund"]

    desk.provider.fail(first.id)
    sweep(desk)
    assert desk.open_cases() == []


@each_listing_provider
def test_an_outside_refund_has_a_case_while_it_is_stuck(desk):
    desk.configure_account(mode="watch")
    made = outside(desk, status="pending")
    listen(desk, days=2, hours=23)
    assert desk.open_cases() == []
    listen(desk, hours=2)
    assert desk.open_cases() == ["overdue"]

    desk.provider.settle(made.id)
    listen(desk, days=1)
    assert desk.open_cases() == []


def test_an_account_added_since_the_backup_gets_out_of_the_restore_wait(desk):
    accounts.pause_after_restore(backup_taken_at=desk.clock.now() - timedelta(days=3))
    made = outside(desk, created_at=desk.clock.now() - timedelta(days=2))
    listen(desk, days=1)

    assert on_record() == {made.id}
    assert not accounts.resume_account(name=desk.account, actor=desk.cast.operator).paused


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_the_restore_wait_lasts_until_a_listed_payment_is_read_or_has_a_case(desk):
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())
    payment = outside(desk).payment_id
    desk.provider.inject("failing_lookup", payment=payment, times="always")
    listen(desk, days=1, seconds=1)
    with pytest.raises(Conflict, match="restored"):
        accounts.resume_account(name=desk.account, actor=desk.cast.operator)

    for _ in range(5):
        listen(desk, minutes=11)
    assert payment in Case.objects.get(kind="mismatch").summary
    assert not accounts.resume_account(name=desk.account, actor=desk.cast.operator).paused


def test_a_connected_account_is_swept_for_a_time_after_the_desk_refunds_on_it(desk):
    desk.configure_account(sweep_seconds=300)
    options = {"connected_account": "acct_1"}
    refund = desk.sent(payment=desk.payment(**options), provider_options=options)
    sweep(desk)
    desk.provider.fail(desk.at_provider(refund)[0].id)
    listen(desk, hours=1)
    assert (desk.state(refund), desk.open_cases()) == ("failed", ["late_failure"])

    listen(desk, days=121)
    assert list(Sweep.objects.values_list("sub_account", flat=True)) == [""]


def test_a_connected_account_that_cuts_us_off_is_no_fault_of_the_key(desk):
    desk.provider.inject("refuse", on="lookup", status=403)
    failure = clients.adapter_for(desk.account).read_payment(
        "pi_1", options={"connected_account": "acct_1"}
    )

    assert ("403" in failure.detail, failure.fault) == (True, None)


def test_an_idle_stripe_account_takes_under_3000_reads_a_month(desk):
    for _ in range(2 * 24 * 12):
        listen(desk, minutes=5)

    assert 0 < desk.provider.call_count() * 31 / 2 < 3000
