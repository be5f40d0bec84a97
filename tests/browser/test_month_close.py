from datetime import UTC, datetime

from playwright.sync_api import expect

from refunds.demo.month import plant_month
from refunds.models import Account, Case
from refunds.services.cases import close_case
from tests.browser.checks import check_accessibility


def test_the_close_shows_the_planted_differences_and_ties_out_once_they_are_dealt_with(desk, visit):
    present = datetime(2026, 5, 6, tzinfo=UTC)
    plant_month(
        account="stripe", provider=desk.provider, cast=desk.cast, clock=desk.clock, present=present
    )
    page = visit(desk.cast.operator, "/close/")
    page.get_by_role("link", name="Review April 2026").click()
    month_url = page.url
    differences = page.get_by_role("table", name="Differences").locator("tbody tr")
    open_total = page.get_by_role("row", name="Open differences")

    expect(page.get_by_text("4 differences are still open")).to_be_visible()
    expect(differences).to_have_count(4)
    for amount, why in [
        ("€45.00", "not asked for by the desk"),
        ("€119.00", "went out on 28 April and came back on 1 May"),
        ("€46.00", "shows another amount"),
        ("€31.50", "Missing from the reports"),
    ]:
        expect(differences.filter(has_text=why)).to_contain_text(amount)
    expect(open_total).to_contain_text("-€49.50")
    check_accessibility(page)
    narrow = visit(desk.cast.auditor, month_url)
    for width in (320, 390):
        narrow.set_viewport_size({"width": width, "height": 800})
        fits = "all => all.every((each) => each.offsetWidth <= each.parentElement.clientWidth)"
        assert narrow.locator("table.sums").evaluate_all(fits)

    for _ in range(4):
        differences.get_by_role("link", name="Case").first.click()
        page.get_by_role("button", name="Close the case").click()
        dialog = page.get_by_role("dialog", name="Close the case")
        if dialog.get_by_label("Paid another way").count():
            dialog.get_by_label("Paid another way").check()
        dialog.get_by_label("What did you find?").fill("Confirmed with the provider.")
        with page.expect_navigation():
            dialog.get_by_role("button", name="clos").last.click()
        for proposed in Case.objects.filter(closed_at=None, closed_by__isnull=False):
            close_case(case_id=proposed.pk, actor=desk.cast.approver)
        page.goto(month_url)

    expect(page.get_by_text("The month ties out.")).to_be_visible()
    expect(open_total).to_contain_text("€0.00")
    page.get_by_role("button", name="Close April 2026").click()
    page.get_by_role("dialog").get_by_role("button").last.click()
    expect(page.get_by_text("These figures never change.")).to_be_visible()
    assert str(Account.objects.get().closed_through) == "2026-04-30"

    auditor = visit(desk.cast.auditor, "/close/stripe/2026-5/")
    auditor.get_by_text("Entries that belong to earlier months").click()
    expect(auditor.get_by_text("Reversal of €119.00")).to_contain_text("belongs to April 2026")
    expect(auditor.get_by_role("button", name="Close May")).to_have_count(0)
    for name in ("Journal", "Audit log", "Audit"):
        auditor.get_by_role("link", name=name, exact=True).first.click()
        check_accessibility(auditor)
    auditor.get_by_label("From").fill("2026-04-02")
    with auditor.expect_download() as download:
        auditor.get_by_role("button", name="Download XLSX").click()
    assert download.value.suggested_filename == "refunds-2026-04-02-to-2026-05-31.xlsx"
