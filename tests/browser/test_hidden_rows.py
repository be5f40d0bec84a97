from playwright.sync_api import expect

from tests.batches.files import filtered, rows_for
from tests.browser.checks import check_accessibility


def test_a_filtered_workbook_asks_which_rows_are_meant(desk, visit):
    content = filtered(rows_for(desk, 3), shown=2).getvalue()
    page = visit(desk.cast.requester, "/batches/new/")
    file = {"name": "concert.xlsx", "mimeType": "application/octet-stream", "buffer": content}
    page.get_by_label("Spreadsheet").set_input_files(file)
    page.get_by_role("button", name="Check the file").click()
    expect(page.get_by_text("shows 2 of its 3 rows")).to_be_visible()
    check_accessibility(page)
    page.get_by_role("button", name="Only the 2 shown").click()
    expect(page.get_by_text("Hidden rows are skipped.")).to_be_visible()
    page.get_by_role("button", name="Request 2 refunds").click()
    expect(page.get_by_text("0 of 2 refunded")).to_be_visible()
