from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import expect

from refunds.demo.fetched_month import close_fetched_month
from tests.browser.checks import check_accessibility


def test_the_journal_leads_to_each_payout_and_its_refunds(desk, visit):
    present = datetime(2026, 5, 6, tzinfo=UTC)
    close_fetched_month(
        account="stripe", provider=desk.provider, cast=desk.cast, clock=desk.clock, present=present
    )
    page = visit(desk.cast.auditor, "/journal/?first_day=2026-04-01&last_day=2026-04-30")
    page.get_by_role("button", name="Refunds by payout").click()

    expect(page.get_by_role("row").filter(has_text="po_")).to_have_count(4)
    check_accessibility(page)
    with page.expect_download() as download:
        page.get_by_role("row").filter(has_text="€51.85").get_by_role("link").click()
    _, line = Path(download.value.path()).read_text().splitlines()
    assert "INT-7303-return-1" in line
