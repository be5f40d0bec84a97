import pytest

from refunds.domain.evidence import Outcome, Status
from refunds.domain.money import Money
from tests.providers.helpers import KEY, MONEY, read, send
from tests.support.localstripe import localstripe  # noqa: F401


@pytest.fixture
def stripe(localstripe):  # noqa: F811
    return localstripe


@pytest.fixture
def adapter(connect, stripe):
    return connect(stripe.account_config())


@pytest.mark.parametrize("by_charge", [False, True])
def test_a_refund_is_made_and_found_under_either_id(stripe, adapter, by_charge):
    intent = stripe.add_payment(10000)
    charge = stripe.other_id(intent)
    refund = send(adapter, charge if by_charge else intent).refund
    assert (refund.marker, refund.money, refund.status) == (KEY, MONEY, Status.SUCCEEDED)
    for payment in (read(adapter, intent), read(adapter, charge)):
        assert (payment.id, payment.aliases, payment.refunds) == (intent, (charge,), (refund,))
        assert (payment.captured, payment.unlisted_minor) == (Money(10000, "USD"), 0)
    assert [made["amount"] for made in stripe.refunds_for(intent)] == [2500]


def test_a_lookup_walks_every_page(stripe, adapter):
    intent = stripe.add_payment(10000)
    for _ in range(101):
        stripe.add_outside_refund(intent, 1)
    assert len(read(adapter, intent).refunds) == 101


def test_a_lookup_shows_the_duplicate_of_a_provider_that_ignores_keys(stripe, adapter):
    intent = stripe.add_payment(10000)
    send(adapter, intent), send(adapter, intent)
    assert [refund.marker for refund in read(adapter, intent, until_key=KEY).refunds] == [KEY, KEY]


def test_a_missing_payment(adapter):
    assert read(adapter, "pi_missing").no_such_payment
    assert send(adapter, "pi_missing").outcome is Outcome.REFUSED


def test_credentials(connect, stripe, adapter):
    assert adapter.check_credentials() is None
    assert "401" in connect(stripe.account_config(), api_key="wrong").check_credentials()
