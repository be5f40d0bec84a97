from playwright.sync_api import expect

from reconciliation.tasks import import_waiting
from tests.browser.checks import check_accessibility


def test_an_operator_uploads_a_report_and_watches_it_settle_a_refund(desk, visit, tmp_path):
    start = desk.clock.now().date()
    refund = desk.sent(fault="lost_reply")
    desk.provider.add_outside_refund(desk.payment(), 2000)
    path = tmp_path / "march.csv"
    path.write_text(desk.provider.settlement_report(start, desk.clock.advance(hours=2)))

    page = visit(desk.cast.operator, "/reports/")
    page.get_by_role("link", name="Upload a report").click()
    page.get_by_label("File").set_input_files(path)
    page.get_by_role("button", name="Upload and import").click()
    expect(page.get_by_text("Waiting for its turn")).to_be_visible()
    import_waiting()

    expect(page.get_by_text("1 matched, 1 unmatched, 2 not a refund")).to_be_visible()
    check_accessibility(page)
    assert (desk.state(refund), len(desk.at_provider(refund))) == ("succeeded", 1)

    page.get_by_label("Why?").fill("It was a draft.")
    page.get_by_role("button", name="Withdraw the report").click()
    page.get_by_role("dialog").get_by_role("button").last.click()
    expect(page.get_by_text("Being withdrawn")).to_be_visible()
    import_waiting()

    expect(page.get_by_text("It counts for nothing.")).to_be_visible()
    check_accessibility(page)
    assert (desk.state(refund), desk.open_cases()) == ("unknown", ["unknown"])
