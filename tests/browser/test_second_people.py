"""Retracting a finding, and closing cases in bulk."""

import pytest
from playwright.sync_api import expect

from refunds.models import Case
from refunds.services.findings import confirm_finding
from refunds.services.lookups import look_up_payment
from tests.admin.scenes import finding_on
from tests.browser.checks import check_accessibility
from tests.browser.test_days import confirm, press


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_two_people_retract_a_finding(desk, visit):
    refund = desk.sent(fault="lost_request")
    claim = {"outcome": "made", "provider_refund_id": "MISTAKEN", "evidence": "By phone."}
    confirm_finding(finding_id=finding_on(desk, refund, **claim).pk, actor=desk.cast.approver)
    page = visit(desk.cast.operator, f"/refunds/{refund.pk}/")
    press(page, "Retract the finding")
    page.get_by_label("Why is the finding wrong?").fill("That id is another order's.")
    confirm(page, "Propose retracting")
    expect(page.get_by_text("proposes to retract it")).to_be_visible()

    page = visit(desk.cast.approver, "/?tab=second")
    page.get_by_role("link", name=refund.reference).click()
    check_accessibility(page)
    press(page, "Agree and retract")
    confirm(page, "Agree and retract")

    expect(page.get_by_role("heading", name="The money may have moved.")).to_be_visible()
    expect(page.get_by_text("Reversed in the books: $100.00")).to_be_visible()
    assert desk.at_provider(refund) == []


def test_closing_in_bulk_asks_for_a_note(desk, visit):
    for payment in (desk.payment(), desk.payment()):
        desk.provider.add_outside_refund(payment, 20_00)
        look_up_payment(account="stripe", payment_id=payment, options={})
    page = visit(desk.cast.operator)
    page.get_by_label("Tick all in this group").check()
    press(page, "Close as reviewed (2)")
    press(page, "Close as reviewed 2 · $40.00")
    page.get_by_label("What did you find?").fill("Goodwill, by the shop's manager.")
    press(page, "Close as reviewed 2 · $40.00")

    expect(page.get_by_text("The case is closed as reviewed.")).to_have_count(2)
    notes = Case.objects.exclude(closed_at=None).values_list("closing_note", flat=True)
    assert list(notes) == ["Goodwill, by the shop's manager."] * 2
