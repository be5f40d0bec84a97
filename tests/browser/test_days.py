"""Each role's day in Chromium. Refunds are counted at the provider."""

import pytest
from playwright.sync_api import expect

from refunds.models import Refund
from tests.admin.scenes import beat, failed, look_up, run_tasks
from tests.browser.checks import check_accessibility


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)


def test_a_refund_is_requested_approved_on_a_phone_and_found_after_a_lost_reply(desk, visit):
    payment = desk.payment(customer="A. Buyer")
    in_yen = desk.request("200", currency="JPY", payment=desk.payment("900", "JPY"))
    page = visit(desk.cast.requester, "/request/")
    page.get_by_label("Payment id").fill(payment)
    page.get_by_label("Amount").fill("100,05")
    page.get_by_label("Currency").fill("USD")
    page.get_by_label("Order").fill("#1042")
    expect(page.get_by_label("Reference", exact=True)).to_have_value("order-1042-refund-1")
    page.get_by_label("Reason", exact=True).fill("Item returned")
    press(page, "Check the payment")
    expect(page.locator("#preview")).to_contain_text("$250.00")
    check_accessibility(page)
    page.get_by_role("button", name="Request $100.05").dblclick()
    expect(page.get_by_text("It is waiting for approval.")).to_be_visible()
    refund = Refund.objects.get(payment_reference=payment)
    desk.work()

    page = visit(desk.cast.approver, "/approvals/", phone=True)
    too_late = desk.request()
    page.get_by_label("Tick all of these").check()
    expect(page.get_by_role("button", name="Approve 2 · ¥200 and $100.05")).to_be_in_viewport()
    check_accessibility(page)
    page.get_by_role("article", name=in_yen.reference).get_by_role("checkbox").uncheck()
    press(page, "Approve 1 · $100.05")
    expect(page.get_by_text("That cannot be undone.")).to_be_visible()
    check_accessibility(page)
    press(page, "Approve 1 · $100.05")
    expect(page.get_by_text("You approved 1 refund: $100.05.")).to_be_visible()
    desk.provider.inject("lost_reply")
    desk.work()

    page = visit(desk.cast.operator, "/?tab=desk")
    page.get_by_role("link", name=refund.reference).click()
    expect(page.get_by_text("Do not refund it again.")).to_be_visible()
    expect(page.get_by_role("button", name="Replace")).to_be_disabled()
    check_accessibility(page)
    press(page, "Look up now")
    expect(page.get_by_role("heading", name="The money has moved.")).to_be_visible()
    assert [len(desk.at_provider(each)) for each in (refund, in_yen, too_late)] == [1, 0, 0]

    page = visit(desk.cast.auditor, "/refunds/", dark=True)
    check_accessibility(page)
    page.get_by_role("searchbox").fill("1042")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Print evidence").click()
    expect(page.get_by_text("Booked $100.05")).to_be_visible()
    check_accessibility(page)


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_an_operator_replays_only_after_saying_yes(desk, visit):
    refund = desk.sent(fault="lost_request")
    look_up(desk, refund)
    page = visit(desk.cast.operator, f"/refunds/{refund.pk}/", dark=True, phone=True)
    check_accessibility(page)

    press(page, "Replay")
    expect(page.get_by_role("dialog")).to_contain_text("it refunds $100.00 now")
    confirm(page, "Go back")
    assert desk.at_provider(refund) == []
    press(page, "Replay")
    confirm(page, "Replay")
    expect(page.get_by_text("Refunds at Fragment with this key: 1.")).to_be_visible()
    assert len(desk.at_provider(refund)) == 1


def test_a_finding_takes_two_people_and_then_the_refund_is_replaced(desk, visit):
    refund = desk.sent(fault="lost_request")
    desk.clock.advance(days=2)
    page = visit(desk.cast.operator, f"/refunds/{refund.pk}/")
    page.get_by_role("link", name="Record a finding").click()
    page.get_by_label("The refund was not made").check()
    page.get_by_label("Evidence").fill("Ticket 4471 <img src=x onerror=alert(1)>")
    file = {"name": "ticket.txt", "mimeType": "text/plain", "buffer": b"No such refund."}
    page.get_by_label("Attachments").set_input_files(file)
    check_accessibility(page)
    press(page, "Record the finding")
    expect(page.get_by_role("button", name="Confirm the finding")).to_be_disabled()

    page = visit(desk.cast.second_operator, "/?tab=second")
    page.get_by_role("link", name=refund.reference).click()
    with page.expect_download() as download:
        page.get_by_role("link", name="ticket.txt").click()
    assert download.value.path().read_bytes() == file["buffer"]
    press(page, "Confirm the finding")
    confirm(page, "Confirm the finding")
    page.get_by_role("link", name="Replace").click()
    press(page, "Request the replacement")
    confirm(page, "Request the replacement")
    expect(page.get_by_text("try 2 of 2")).to_be_visible()

    page = visit(desk.cast.approver, page.url)
    press(page, "Approve")
    confirm(page, "Approve")
    expect(page.get_by_role("heading", name="It is approved.")).to_be_visible()
    desk.work()
    expect(page.get_by_role("heading", name="The money has moved.")).to_be_visible()
    assert len(desk.at_provider(refund)) == 1


def test_the_queue_refreshes_keeps_its_ticks_and_reports_on_each_row(desk, visit):
    made, lost = desk.sent(fault="lost_reply"), desk.sent(fault="lost_request")
    page = visit(desk.cast.operator, "/?tab=desk")
    page.get_by_label("Tick all in this group").check()
    expect(page.get_by_text("worker is not running")).to_be_visible()

    newcomer = desk.sent(fault="lost_reply")
    failed(desk)
    beat(desk)
    expect(page.get_by_role("checkbox", name=newcomer.reference)).not_to_be_checked()
    expect(page.get_by_text("worker is not running")).to_be_hidden()
    check_accessibility(page)
    press(page, "Look up (2)")
    expect(page.get_by_role("heading", name="Look up: 0 of 2 done")).to_be_visible()
    run_tasks()

    expect(page.get_by_role("heading", name="Look up: 2 of 2 done")).to_be_visible()
    results = page.get_by_role("list", name="Results").get_by_role("listitem")
    expect(results).to_contain_text([f"{made}Refunded.", f"{lost}Outcome unknown."])
    check_accessibility(page)
    page.get_by_role("link", name="Go back").click()
    expect(page.get_by_role("link", name=newcomer.reference)).to_be_visible()
    expect(page.get_by_role("link", name=made.reference)).to_be_hidden()
    assert desk.state(newcomer) == "unknown"


def test_with_no_scripts_money_moves_only_after_a_question(desk, visit):
    ticked, opened = desk.request("10.00"), desk.request("20.00")
    page = visit(desk.cast.approver, "/approvals/", scripts=False, phone=True)
    page.get_by_role("article", name=ticked.reference).get_by_role("checkbox").check()
    press(page, "Approve the ticked refunds")
    expect(page.get_by_role("heading", name="Are you sure?")).to_be_visible()
    assert desk.state(ticked) == "awaiting_approval"
    press(page, "Approve 1 · $10.00")
    page.get_by_role("link", name=opened.reference).click()
    press(page, "Approve")
    confirm(page, "Go back")
    press(page, "Approve")
    confirm(page, "Approve")
    expect(page.get_by_role("heading", name="It is approved.")).to_be_visible()

    page = visit(desk.cast.operator, "/?tab=desk", scripts=False)
    press(page, "Pause stripe")
    confirm(page, "Pause")
    press(page, "Resume stripe")
    expect(page.get_by_text("will be sent, and the money moves")).to_be_visible()
    desk.work()
    assert desk.at_provider(ticked) == []
    press(page, "Yes, go ahead")
    expect(page.get_by_text("stripe is resumed.")).to_be_visible()
    assert page.url.endswith("/?tab=desk")
    desk.work()
    assert [len(desk.at_provider(each)) for each in (ticked, opened)] == [1, 1]
