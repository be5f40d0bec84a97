"""Every step that a case of an outside refund advises can be taken from its page."""

from datetime import timedelta

import pytest
from playwright.sync_api import expect

from reconciliation.sweep import sync
from refunds.models import Adjustment, Case, ProviderRefund
from refunds.services.lookups import look_up_payment
from tests.browser.checks import check_accessibility


@pytest.fixture
def made(desk, site_url):
    desk.configure_account(mode="watch")
    at = desk.clock.now() - timedelta(days=9)

    def refund(minor, **details):
        payment = desk.payment(customer="Amara Okafor", created_at=at)
        return desk.provider.add_outside_refund(payment, minor, created_at=at, **details)

    failed, pending, disputed = refund(75_50), refund(31_00, status="pending"), refund(58_00)
    desk.provider.fail(failed.id)
    desk.provider.dispute(disputed.payment_id)
    list(sync.sync(name=desk.account))
    return failed, pending, disputed


def test_the_cases_of_a_watched_account_offer_what_they_advise(desk, visit, made):
    failed, pending, disputed = made
    page = visit(desk.cast.operator)
    expect(page.get_by_role("button", name="Look up")).to_have_count(2)
    expect(page.get_by_role("button", name="Replace")).to_have_count(0)
    expect(page.get_by_role("link", name="Evidence page")).to_be_visible()

    desk.provider.settle(pending.id)
    desk.provider.add_outside_refund(failed.payment_id, 75_50)
    desk.clock.advance(minutes=1)
    for each in (failed, pending):
        page.goto(page.url.split("/cases/")[0])
        page.get_by_role("link", name=each.payment_id).click()
        page.get_by_role("button", name="Look up").click()
        expect(page.get_by_text("The payment was read.")).to_be_visible()
    assert desk.open_cases() == ["dispute"]

    page = visit(desk.cast.operator, f"/cases/{Case.objects.get(kind='dispute').pk}/")
    page.get_by_role("link", name="Evidence page").click()
    expect(page.get_by_text(f"Stripe shows {disputed.id}, $58.00, as succeeded.")).to_be_visible()
    page.get_by_role("link", name="Back to the refund").click()
    check_accessibility(page)
    page.get_by_role("link", name="Outside refunds").click()
    check_accessibility(page)
    page.get_by_label("Id, customer or amount").fill("75.50")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("row")).to_have_count(3)


def test_an_operator_applies_one_to_the_reference_that_it_paid(desk, visit):
    owed = desk.sent("56.00", fault="fail_at_once")
    made = desk.provider.add_outside_refund(owed.payment_reference, 56_00)
    look_up_payment(account=desk.account, payment_id=made.payment_id, options={})

    page = visit(desk.cast.operator, f"/refunds/{owed.pk}/")
    page.get_by_role("link", name=made.id).click()
    page.get_by_label("How do you know?").fill("Support refunded it by hand")
    check_accessibility(page)
    page.get_by_role("button", name=f"Apply to {owed.reference}").click()

    expect(page.get_by_text("A second person must confirm it.").first).to_be_visible()
    assert Adjustment.objects.get().provider_refund == ProviderRefund.objects.get(refund=None)
