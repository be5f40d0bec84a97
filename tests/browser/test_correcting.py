from playwright.sync_api import expect

from refunds.models import Refund
from tests.browser.checks import check_accessibility


def test_a_mistyped_payment_is_corrected_from_its_page(desk, visit):
    wrong, payment = desk.sent(payment="pi_mistyped"), desk.payment()

    expect(
        visit(desk.cast.operator, "/").get_by_text("The payment cannot take the request")
    ).to_be_visible()
    page = visit(desk.cast.requester, f"/refunds/{wrong.pk}/")
    expect(page.get_by_text("The payment cannot take this request")).to_be_visible()
    page.get_by_role("link", name="Correct this request").click()
    check_accessibility(page)
    page.get_by_label("Payment id").fill(payment)
    page.get_by_role("button", name="Request the replacement").click()
    page.get_by_role("dialog").get_by_role("button", name="Request the replacement").click()
    expect(page.get_by_text("An earlier try named pi_mistyped")).to_be_visible()
    desk.approve(Refund.objects.get(reference=wrong.reference, generation=2))
    desk.work()

    assert [each.amount_minor for each in desk.provider.refunds_for(payment)] == [100_00]
