from playwright.sync_api import expect

from refunds import clock
from refunds.models import LostReference
from refunds.services import accounts
from tests.admin.scenes import failed
from tests.browser.checks import check_accessibility
from tests.support.restores import end_the_wait


def test_an_approver_works_through_a_restore_without_javascript(desk, visit, chromium, site_url):
    failed(desk)
    stopped, ticked, other = (desk.approved(customer="Zoë Müller") for _ in range(3))
    summary = 'The database that was replaced had it as cancelled: "Paid by bank transfer".'
    LostReference.objects.create(pk=stopped.folded_reference, summary=summary)
    accounts.pause_after_restore(backup_taken_at=clock.now())
    for phone in (True, False):
        with_scripts = visit(desk.cast.approver, "/restore/", phone=phone)
        check_accessibility(with_scripts)

    state = with_scripts.context.storage_state()
    with chromium.new_context(java_script_enabled=False, storage_state=state) as context:
        page = context.new_page()
        page.goto(f"{site_url}/restore/")
        page.get_by_label(stopped.reference).check()
        page.get_by_role("button", name="Cancel the ticked").click()
        page.get_by_label(ticked.reference).check()
        page.get_by_role("button", name="Release the ticked").click()
        page.get_by_label("I have checked").check()
        page.get_by_role("button", name="Release 2").click()
        expect(page.get_by_text("No refund is waiting for a release")).to_be_visible()

    end_the_wait(desk)
    desk.work()
    assert [len(desk.at_provider(each)) for each in (stopped, ticked, other)] == [0, 1, 1]
