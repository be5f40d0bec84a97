from playwright.sync_api import expect


def test_a_controller_follows_a_figure_and_is_warned_of_a_second_export(desk, visit):
    refund = desk.sent("12.50", reason_code="goodwill")
    page = visit(desk.cast.operator, "/overview/", scripts=False)
    page.get_by_role("link", name="Goodwill").click()
    expect(page.get_by_role("link", name=refund.reference)).to_be_visible()

    page.goto("/journal/")
    page.get_by_role("button", name="Export to accounting").click()
    page.get_by_label("Format").select_option("QuickBooks Online")
    with page.expect_download() as first:
        page.get_by_role("button", name="Export", exact=True).click()
    assert "quickbooks-USD" in first.value.suggested_filename
    page.get_by_role("button", name="Export", exact=True).click()
    expect(page.get_by_text("Already exported")).to_be_visible()
    with page.expect_download() as second:
        page.get_by_role("button", name="Export anyway").click()
    assert second.value.path().read_bytes() == first.value.path().read_bytes()
