import pytest
from playwright.sync_api import expect

from refunds.services import approving
from tests.browser.checks import check_accessibility
from tests.services.test_rules_and_limits import DAILY, GOODWILL, upload


@pytest.mark.parametrize("phone", [False, True])
def test_a_requester_and_an_approver_see_which_rule_applies(desk, visit, phone):
    desk.configure(approval={"rules": [{**GOODWILL, "from": ["maria"]}], "limits": [DAILY]})
    desk.sent("30.00", payment="pi_mistyped", customer="Ann Lee")
    refused = desk.request("30.00")
    approving.reject_refund(refund_id=refused.pk, actor=desk.cast.approver, note="No receipt")
    home = visit(desk.cast.requester, "/", phone=phone)
    expect(home.get_by_text("approver rejected it: “No receipt”")).to_be_visible()
    check_accessibility(home)

    address = f"/request/?payment={desk.payment()}&amount=120.00&currency=USD"
    page = visit(desk.cast.requester, address, phone=phone)
    page.locator("[name=reference]").fill("sorry-1")
    page.locator("[name=reason]").fill("Late delivery")
    page.locator("[name=reason_code]").select_option("goodwill")
    page.get_by_role("button", name="Check the payment").click()
    expect(page.get_by_text("It needs 2 approvers.")).to_be_visible()
    expect(page.get_by_text("Nobody can approve it")).to_be_visible()
    page.get_by_role("button", name="120.00").click()
    expect(page.get_by_text("The refund is requested.")).to_be_visible()
    expect(page.get_by_text("Nobody can approve it")).to_be_visible()

    batch = upload(desk, 2)
    desk.work()
    page = visit(desk.cast.approver, "/approvals/", phone=phone)
    expect(page.get_by_text("The rule “Goodwill” asks for the approval of maria.")).to_be_visible()
    page.goto(f"/batches/{batch.pk}/")
    expect(page.get_by_text("For 2 of these: It is past the limit of $100.00")).to_be_visible()
