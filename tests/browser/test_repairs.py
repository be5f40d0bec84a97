"""Settling a failure that Adyen may repair."""

import pytest
from playwright.sync_api import expect

from tests.browser.test_days import confirm, press
from tests.faults.test_adyen import failed


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_two_people_give_adyens_word_before_a_replacement(desk, visit):
    refund = failed(desk, "It failed because of a technical issue.")
    page = visit(desk.cast.operator)
    expect(page.get_by_text("Failed, but the provider may still pay it")).to_be_visible()
    page.get_by_role("link", name=refund.reference).click()
    expect(page.get_by_role("heading", name="It failed, but may still be paid.")).to_be_visible()
    expect(page.get_by_role("button", name="Close the case")).to_have_count(0)
    page.get_by_role("link", name="Record a finding").click()
    page.get_by_label("The refund was not made").check()
    page.get_by_label("Evidence").fill("Adyen's ticket 7: it will not be tried again.")
    press(page, "Record the finding")

    page = visit(desk.cast.second_operator, f"/refunds/{refund.pk}/")
    press(page, "Confirm the finding")
    confirm(page, "Confirm the finding")
    expect(page.get_by_role("link", name="Replace")).to_be_visible()
