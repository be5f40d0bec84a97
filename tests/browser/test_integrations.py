from playwright.sync_api import expect

from tests.api.support import Api, waiting_delivery
from tests.browser.checks import check_accessibility


def test_the_api_docs_make_a_call_under_the_content_security_policy(desk, visit):
    page = visit(desk.cast.auditor, "/api/v1/docs/")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(Api(desk.cast).token("shop"))
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".modal-ux").get_by_text("Close", exact=True).click()
    page.get_by_text("List the accounts").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"name": "stripe"')


def test_an_operator_sends_a_webhook_again(desk, visit):
    waiting_delivery(desk)
    page = visit(desk.cast.operator, "/deliveries/")
    page.get_by_role("button", name="Send again").click()
    expect(page.get_by_text("will be sent again")).to_be_visible()
    check_accessibility(page)
