from playwright.sync_api import expect

from reconciliation.close import closing, kept


def test_a_large_month_says_as_of_when_until_it_is_updated(desk, visit, monkeypatch):
    monkeypatch.setattr(kept, "LARGE", 1)
    monkeypatch.setattr("reconciliation.admin.close.PAGE_SIZE", 2)
    desk.sent("10.00"), desk.sent("5.00")
    closing.keep_large_months()
    desk.sent("1.00")
    page = visit(desk.cast.auditor, f"/close/{desk.account}/2026-03/")
    by_the_desk = page.get_by_role("row", name="By the desk")
    expect(page.get_by_text("As of ").first).to_be_visible()
    expect(by_the_desk).to_contain_text("$15.00")
    page.get_by_role("button", name="Update the figures").click()
    expect(by_the_desk).to_contain_text("$16.00")
    page.get_by_role("link", name="Next").click()
    expect(page.get_by_text("3 to 3")).to_be_visible()
