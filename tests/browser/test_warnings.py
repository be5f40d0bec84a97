from playwright.sync_api import expect

from refunds.services.approving import reject_refund
from refunds.services.requesting import replace_refund
from tests.batches.files import imported, rows_for
from tests.browser.checks import check_accessibility


def rejected(desk, amount):
    refund = desk.request(amount, payment=desk.payment("900.00"))
    return reject_refund(refund_id=refund.pk, actor=desk.cast.approver, note="<b>Fraud</b>")


def paid(desk):
    desk.work()
    return sorted(made.amount_minor for made in desk.provider.all_refunds())


def test_ticking_all_takes_no_refund_that_was_rejected_or_is_a_strangers(desk, visit):
    replace_refund(refund_id=rejected(desk, "800.00").pk, actor=desk.cast.requester)
    desk.request("60.00", customer="Ann Lee", payment=desk.payment(customer="Bo Stone"))
    desk.request("10.00")
    desk.work()
    desk.request("5.00")

    page = visit(desk.cast.second_approver, "/approvals/")
    expect(page.get_by_text("($800.00): “<b>Fraud</b>”")).to_be_visible()
    expect(page.get_by_text("$60.00 to Bo Stone, not Ann Lee")).to_be_visible()
    page.get_by_label("Tick all that are not checked").check()
    expect(page.get_by_role("button", name="Approve 1 · $5.00")).to_be_visible()
    page.get_by_label("Tick all of these").check()
    check_accessibility(page)
    page.get_by_role("button", name="Approve 2 · $15.00").click()
    expect(page.get_by_role("heading", name="Are you sure?")).to_be_visible()
    page.get_by_role("button", name="Approve 2 · $15.00").click()
    expect(page.get_by_text("You approved 2 refunds")).to_be_visible()
    assert paid(desk) == [5_00, 10_00]


def test_each_box_of_a_batch_accepts_its_own_kind_of_exception(desk, visit):
    rows = [
        *rows_for(desk, 2, payment=desk.payment()),
        *rows_for(desk, 1, prefix="no", payment=rejected(desk, "55.00").payment_reference),
        *rows_for(desk, 1, prefix="gift", amount="7.00", customer="Ann Lee"),
    ]
    rows[-1]["payment"] = desk.payment(customer="Bo Stone")
    batch = imported(desk, rows).batch
    desk.work()

    page = visit(desk.cast.second_approver, f"/batches/{batch.pk}/")
    page.get_by_label("Send the look-alikes").check()
    page.get_by_label("Send those on another customer's payment").check()
    check_accessibility(page)
    page.get_by_role("button", name="Approve 4").click()
    page.get_by_role("dialog").get_by_role("button", name="Approve 4").click()
    expect(page.get_by_text("You approved concert.csv.")).to_be_visible()
    assert paid(desk) == [7_00, 40_00, 40_00]
