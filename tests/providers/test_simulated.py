"""Every registered adapter against the simulator, over real sockets."""

from datetime import UTC, datetime, timedelta

import pytest

from refunds.domain.evidence import AccountFault, FailedLookup, Outcome, Status
from refunds.domain.money import Money
from refunds.providers.events import Verdict
from tests.providers.helpers import KEY, MONEY, OTHER_KEY, changes, read, request_for, send, walk
from tests.support.providers import ADAPTERS


def having(capability):
    names = [name for name in ADAPTERS if getattr(ADAPTERS[name].capabilities, capability)]
    return pytest.mark.parametrize("name", names)


every_provider = pytest.mark.parametrize("name", ADAPTERS)


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def heard(adapter, hooks):
    for hook in hooks:
        check = adapter.verify_webhook(hook.body, hook.headers, now=datetime.now(UTC))
        assert check.verdict is Verdict.GENUINE, check.detail
    return [notice for hook in hooks for notice in adapter.read_webhook(hook.body)]


@every_provider
@pytest.mark.parametrize("fault", ["lost_reply", "lost_request", "truncated_body", "html_body"])
def test_a_replay_after_an_unknown_outcome_leaves_one_refund(simulated, name, fault):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    provider.inject(fault)
    assert send(adapter, payment).outcome is Outcome.UNKNOWN
    replay = send(adapter, payment)
    (made,) = provider.refunds_for(payment)
    refund = replay.refund
    assert (refund.id, refund.payment_id, refund.marker) == (made.id, payment, KEY)
    assert refund.money == Money(made.amount_minor, made.currency) == MONEY
    marked = adapter.capabilities.replay_marker
    assert replay.replayed == ((fault != "lost_request") if marked else None)


@every_provider
def test_a_replay_that_meets_its_running_original_is_unknown(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    provider.inject("still_running")
    assert [send(adapter, payment).outcome for _ in range(2)] == [Outcome.UNKNOWN] * 2


@every_provider
def test_a_refusal_and_a_rate_limit_make_nothing(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    provider.inject("refuse", status=429, retry_after=7)
    limited = send(adapter, payment)
    assert (limited.outcome, limited.retry_after_seconds) == (Outcome.NOT_SENT, 7)
    provider.inject("already_refunded")
    assert send(adapter, payment).outcome is Outcome.REFUSED
    assert provider.refunds_for(payment) == []


@every_provider
def test_credentials_are_checked_without_a_send(simulated, name):
    provider, adapter = simulated(name)
    assert adapter.check_credentials() is None
    provider.refuse_credentials()
    assert "HTTP 40" in adapter.check_credentials()
    assert provider.call_count("send") == 0
    assert send(adapter, provider.add_payment(10000)).fault is AccountFault.CREDENTIALS


@every_provider
def test_every_call_is_paced(simulated, name):
    paced = []
    provider, adapter = simulated(name, pace=lambda: paced.append(1))
    payment = provider.add_payment(10000)
    read(adapter, payment), send(adapter, payment), changes(adapter, ago(days=1))
    assert len(paced) == provider.call_count() > 0


@having("has_lookup")
def test_a_lookup_shows_the_payment_and_everyones_refunds(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    ours = send(adapter, payment).refund
    outside = provider.add_outside_refund(payment, 700, status="pending")
    provider.fail(ours.id)
    provider.expire_tokens()
    seen = read(adapter, payment, until_key=OTHER_KEY)
    assert (seen.id, seen.captured, seen.unlisted_minor) == (payment, Money(10000, "USD"), 0)
    assert {(r.id, r.marker == KEY, r.money.minor, r.status) for r in seen.refunds} == {
        (ours.id, True, 2500, Status.FAILED),
        (outside.id, False, 700, Status.PENDING),
    }


@pytest.mark.parametrize("name", ["stripe", "paypal"])
def test_a_lookup_shows_a_dispute_and_a_missing_payment(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    assert not read(adapter, payment).disputed
    provider.dispute(payment)
    assert read(adapter, payment).disputed
    assert read(adapter, f"{payment}0").no_such_payment


@pytest.mark.parametrize(
    ("name", "currency", "minor"),
    [("stripe", "ISK", 5), ("stripe", "MGA", 500), ("adyen", "IDR", 500), ("paypal", "HUF", 500)],
)
def test_unusual_exponents_move_the_right_amount(simulated, name, currency, minor):
    provider, adapter = simulated(name)
    payment, money = provider.add_payment(100000, currency), Money(minor, currency)
    assert send(adapter, payment, money=money).refund.money == money
    assert provider.refunds_for(payment)[0].amount_minor == minor


def test_a_stripe_refund_costs_two_calls_and_finding_it_one(simulated):
    provider, adapter = simulated("stripe")
    payment = provider.add_payment(10000)
    read(adapter, payment, until_key=KEY), send(adapter, payment)
    assert provider.call_count() == 2
    found = read(adapter, provider.other_id(payment), until_key=KEY)
    assert (found.id, found.aliases) == (payment, (provider.other_id(payment),))
    assert provider.call_count() == 3


def test_a_stripe_lookup_reaches_the_third_page_or_fails(simulated):
    provider, adapter = simulated("stripe")
    payment = provider.add_payment(10000)
    send(adapter, payment)
    for _ in range(210):
        provider.add_outside_refund(payment, 1)
    provider.inject("failing_lookup", page=3)
    assert isinstance(read(adapter, payment), FailedLookup)
    assert [refund.marker for refund in read(adapter, payment).refunds].count(KEY) == 1


def test_a_destination_charge_names_its_choices(simulated):
    provider, adapter = simulated("stripe")
    payment = provider.add_payment(10000, destination="acct_1", application_fee_minor=300)
    assert read(adapter, provider.add_payment(10000)).choices == ()
    assert read(adapter, payment).choices == ("reverse_transfer", "refund_application_fee")
    send(adapter, payment, reverse_transfer=True, refund_application_fee=False)
    details = provider.refunds_for(payment)[0].details
    assert (details["reverse_transfer"], details["refund_application_fee"]) == (True, False)


def test_a_direct_charge_is_reached_only_through_its_account(simulated):
    provider, adapter = simulated("stripe")
    payment, options = (
        provider.add_payment(10000, connected_account="acct_1"),
        {"connected_account": "acct_1"},
    )
    assert read(adapter, payment).no_such_payment
    refund = send(adapter, payment, **options).refund
    assert read(adapter, payment, options=options).refunds == (refund,)
    assert walk(adapter, ago(days=1), options=options)[0].refunds == (refund,)


@every_provider
def test_a_late_failure_is_heard_by_webhook(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    refund = send(adapter, payment).refund
    provider.take_webhooks()
    provider.fail(refund.id)
    notice = heard(adapter, provider.take_webhooks())[0]
    assert (notice.payment_id, notice.refund_id, notice.marker) == (payment, refund.id, KEY)
    assert (notice.refund is None) == adapter.capabilities.has_lookup


@pytest.mark.parametrize("name", ["stripe", "adyen", "paypal"])
def test_a_dispute_is_heard_by_webhook(simulated, name):
    provider, adapter = simulated(name)
    payment = provider.add_payment(10000)
    provider.dispute(payment)
    dispute = heard(adapter, provider.take_webhooks())[0].dispute
    assert (dispute.payment_id, dispute.money) == (payment, Money(10000, "USD"))


@pytest.mark.parametrize(
    ("name", "other"),
    [("stripe", "mode"), ("adyen", "mode"), ("adyen", "merchant"), ("fragment", "merchant")],
)
def test_another_modes_or_merchants_webhook_is_not_ours(simulated, name, other):
    provider, adapter = simulated(name)
    hook = provider.forge_webhook(provider.add_payment(10000), 2500, marker=KEY, other=other)
    (notice,) = heard(adapter, [hook])
    assert notice.not_ours
    assert (notice.marker, notice.refund) == ("", None)


@having("lists_changes")
def test_a_sweep_pages_through_every_new_refund_and_resumes(simulated, name):
    provider, adapter = simulated(name)
    old = provider.add_payment(10000, created_at=ago(days=200))
    provider.add_outside_refund(old, 1, created_at=ago(days=100))
    new = {provider.add_outside_refund(old, 1, created_at=ago(days=40)).id}
    for payment in provider.add_payments(510, 10000):
        new.add(provider.add_outside_refund(payment, 1, created_at=ago(hours=4)).id)
    since = ago(days=90)
    pages = walk(adapter, since)
    listed = {refund.id for page in pages for refund in page.refunds}
    assert listed | {notice.refund_id for page in pages for notice in page.events} == new
    assert max(len(page.refunds + page.events) for page in pages) <= 500
    provider.inject("failing_lookup")
    assert isinstance(changes(adapter, since, cursor=pages[0].cursor), FailedLookup)
    assert changes(adapter, since, cursor=pages[0].cursor).cursor == pages[1].cursor


@pytest.mark.parametrize("name", ["stripe", "fragment"])
def test_a_sweep_finds_the_late_failure_of_an_old_refund(simulated, name):
    provider, adapter = simulated(name)
    old = provider.add_outside_refund(provider.add_payment(10000), 1, created_at=ago(days=10))
    provider.fail(old.id)
    found = {(r.id, r.status) for page in walk(adapter, ago(hours=1)) for r in page.refunds}
    assert found == {(old.id, Status.FAILED)}


@pytest.mark.parametrize("name", ["stripe", "paypal"])
def test_a_sweep_finds_disputes(simulated, name):
    provider, adapter = simulated(name)
    payments = provider.add_payments(25, 10000)
    for payment in payments:
        provider.dispute(payment)
    found = [d.payment_id for page in walk(adapter, ago(hours=1)) for d in page.disputes]
    assert sorted(found) == sorted(payments)


@every_provider
def test_a_stored_request_holds_no_credential(simulated, name):
    provider, adapter = simulated(name)
    stored, config = repr(request_for(adapter)), provider.account_config()
    assert (config.get("api_key") or config["client_secret"]) not in stored
