from playwright.sync_api import expect

from tests.batches.files import as_csv, rows_for
from tests.browser.checks import check_accessibility


def upload(page, rows):
    file = {"name": "concert.csv", "mimeType": "text/csv", "buffer": as_csv(rows).getvalue()}
    page.get_by_label("Spreadsheet").set_input_files(file)
    page.get_by_role("button", name="Check the file").click()


def test_a_spreadsheet_is_fixed_requested_approved_and_paid(desk, visit):
    rows = rows_for(desk, 4, customer="<i>Ada</i>")
    desk.provider.add_outside_refund(rows[0]["payment"], 5_00)

    desk_page = visit(desk.cast.requester, "/batches/")
    desk_page.get_by_role("link", name="Upload a spreadsheet").click()
    check_accessibility(desk_page)
    upload(desk_page, [*rows[:3], rows[3] | {"amount": "1,250"}])
    expect(desk_page.get_by_role("row", name="Line 5")).to_contain_text("ambiguous")
    desk_page.get_by_role("link", name="upload it again").click()
    upload(desk_page, rows)
    expect(desk_page.get_by_text("This total needs 1 approver")).to_be_visible()
    check_accessibility(desk_page)
    desk_page.get_by_role("button", name="Request 4 refunds").click()
    expect(desk_page.get_by_text("0 of 4 refunded")).to_be_visible()
    desk.work()

    phone = visit(desk.cast.approver, "/approvals/", phone=True, dark=True)
    expect(phone.get_by_text("1 with exceptions")).to_be_visible()
    phone.get_by_role("link", name="Review the batch").click()
    expect(phone.get_by_text("a refund made outside the desk")).to_be_visible()
    check_accessibility(phone)
    phone.get_by_label("Send those with an outside refund").check()
    phone.keyboard.press("Enter")
    phone.get_by_label("Note").press("Enter")
    expect(phone.get_by_role("dialog")).to_have_count(0)
    phone.get_by_role("button", name="Approve 4 · $160.00").click()
    phone.get_by_role("dialog").get_by_role("button", name="Approve 4").click()
    expect(phone.get_by_text("You approved concert.csv.")).to_be_visible()
    desk.work()

    expect(desk_page.get_by_text("4 of 4 refunded")).to_be_visible()
    assert sum(not refund.outside for refund in desk.provider.all_refunds()) == 4
    with desk_page.expect_download() as download:
        desk_page.get_by_role("link", name="Results as CSV").click()
    assert download.value.path().read_text().count("<i>Ada</i>,succeeded") == 4
