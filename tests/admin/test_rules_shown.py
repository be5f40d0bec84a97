"""A form that requests or approves says which rules and limits apply."""

import pytest

from refunds.models import Refund
from refunds.services import approving
from tests.admin.scenes import case_of
from tests.admin.test_owed import close_together
from tests.services.test_rules_and_limits import GOODWILL, ONCE

RULE = "The rule “Goodwill” asks for the approval of Second_Approver."


def test_a_replacement_shows_its_rule(desk, as_):
    desk.configure(approval={"rules": [GOODWILL], "limits": [ONCE]})
    refund = desk.request("30.00", reason_code="goodwill")
    approving.reject_refund(refund_id=refund.pk, actor=desk.cast.approver)
    words = as_("requester").get("replace", refund.pk).words
    assert "For $30.00 on this payment, it needs 1 approver." in words
    assert RULE in words
    assert "past the limit" not in words


@pytest.mark.parametrize(("limits", "needed"), [([], 1), ([ONCE], 2)])
def test_the_rest_keeps_the_rule_and_counts_towards_a_limit(desk, as_, limits, needed):
    paid = desk.sent("30.00", reason_code="goodwill", fault="wrong_amount")
    close_together(desk, case_of(paid, "mismatch"))
    desk.configure(approval={"rules": [GOODWILL], "limits": limits})
    words = as_("operator").get("pay_rest", paid.pk).words
    assert f"For $1.00 on this payment, it needs {needed} approver" in words
    assert RULE in words

    as_("operator").post("pay_rest", paid.pk, amount="1.00")
    rest = Refund.objects.exclude(rest_of="").get()
    assert rest.approvals_needed == needed
    approving.approve_refund(refund_id=rest.pk, actor=desk.cast.approver)
    desk.work()
    assert [each.amount_minor for each in desk.at_provider(paid)] == [29_00]


def test_the_dialog_that_approves_names_the_rule(desk, as_):
    desk.configure(approval={"rules": [GOODWILL]})
    page = as_("approver").get("refund", desk.request("30.00", reason_code="goodwill").pk)
    assert RULE in page.text.split('<dialog id="approve-')[1].split("</dialog>")[0]


def test_the_rest_of_an_automatic_refund_needs_as_many_approvers_as_its_form_said(desk, as_):
    tiers = [{"currency": "USD", "approvers": 0, "daily_total": "500.00"}]
    desk.configure(approval={"tiers": tiers, "limits": [ONCE]})
    desk.provider.inject("wrong_amount")
    paid = desk.request("30.00")
    desk.work()
    close_together(desk, case_of(paid, "mismatch"))

    assert "it needs 2 approvers" in as_("operator").get("pay_rest", paid.pk).words
    as_("operator").post("pay_rest", paid.pk, amount="1.00")
    assert Refund.objects.exclude(rest_of="").get().approvals_needed == 2
