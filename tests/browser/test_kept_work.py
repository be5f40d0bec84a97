"""Ticks, choices and typed text outlast a refresh, another button, Back and a session's end."""

from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from refunds.models import Refund
from refunds.users import signins
from tests.browser.checks import check_accessibility
from tests.browser.test_days import press
from tests.support.signin import PASSWORD


def test_a_refresh_keeps_a_chosen_filter_and_says_when_it_is_paused(desk, visit):
    page = visit(desk.cast.operator, "/?tab=desk")
    page.get_by_label("Account", exact=True).select_option("stripe")
    refund = desk.approved()
    expect(page.get_by_text(refund.reference)).to_be_visible()
    expect(page.get_by_label("Account", exact=True)).to_have_value("stripe")

    page.get_by_text("Approved, and next in line.").select_text()
    expect(page.get_by_text("Updates are paused")).to_be_in_viewport()
    page.get_by_role("heading", name="Review queue").click()
    expect(page.get_by_text("Updates are paused")).to_be_hidden()


def test_rejecting_one_card_keeps_the_ticks_on_those_that_have_not_changed(desk, visit):
    kept, changed, rejected = (desk.request(amount) for amount in ("1.00", "2.00", "4.00"))
    desk.work()
    page = visit(desk.cast.approver, "/approvals/", phone=True)
    page.get_by_label("Tick all of these").check()
    desk.request("2.00", payment=changed.payment_reference)
    desk.work()

    reject = page.get_by_role("article", name=rejected.reference).get_by_role("button").first
    assert reject.bounding_box()["height"] >= 44
    reject.click()
    page.get_by_role("dialog").get_by_role("textbox").fill("Not returned")
    page.get_by_role("dialog").get_by_role("button", name="Reject").click()

    expect(page.get_by_text(f"Rejected {rejected.reference}.")).to_be_visible()
    expect(page.get_by_role("article", name=kept.reference).get_by_role("checkbox")).to_be_checked()
    expect(page.get_by_role("button", name="Approve 1 · $1.00")).to_be_visible()


def test_a_request_outlasts_its_session_and_back_shows_the_form(desk, visit):
    signins.set_password(user=desk.cast.requester, password=PASSWORD)
    page = visit(desk.cast.requester, "/request/", phone=True)
    page.get_by_label("Payment id").fill(desk.payment())
    page.get_by_label("Amount").fill("12.00")
    page.get_by_label("Order").fill("77")
    page.get_by_label("Reason", exact=True).fill("Torn\nsleeve")
    Session.objects.all().delete()
    press(page, "Check the payment")

    page.get_by_label("User name").fill("requester")
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Sign in")
    expect(page.get_by_text("nothing was done")).to_be_visible()
    check_accessibility(page)
    press(page, "Send it now")
    press(page, "Request $12.00")
    expect(page.get_by_text("The refund is requested.")).to_be_visible()

    page.go_back()
    expect(page.get_by_role("heading", name="Request a refund")).to_be_visible()
    assert Refund.objects.get().reason == "Torn\nsleeve"
