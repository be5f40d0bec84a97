from playwright.sync_api import expect

from refunds.models import Refund


def test_admin_erases_what_is_ticked_and_sees_what_stays(desk, visit):
    desk.request(metadata={"first": "Annika", "last": "Zellweger"}, reason="Ms Zellweger's lamp")
    doubtful = desk.request(order="annika-zellweger-7", customer="A. Z.")
    page = visit(desk.cast.admin, "/people/erase/")

    page.get_by_label("Customer").fill("Annika Zellweger")
    page.get_by_role("button", name="Find").click()
    expect(page.get_by_text("Ms Zellweger's lamp")).to_be_visible()
    page.get_by_role("button", name="Erase from ticked").click()
    page.locator("#confirm .primary").click()

    expect(page.get_by_text("Erased from 1 refund.")).to_be_visible()
    assert list(Refund.objects.exclude(customer="", metadata={})) == [doubtful]
