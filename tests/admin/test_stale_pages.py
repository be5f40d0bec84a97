"""What a person confirms is what was on their screen."""

import re
from datetime import UTC, datetime

import pytest

from reconciliation.close import closing
from reconciliation.models import MonthClose
from refunds.models import Account, Case, Refund
from refunds.services.lookups import look_up_payment
from tests.admin.scenes import case_of, failed, finding_on


def seen_on(page):
    return re.search(r'name="seen" value="([^"]*)"', page.text)[1]


def propose(person, case, note, seen=None):
    seen = seen or seen_on(person.get("case", case.pk))
    return person.post("case_close", case.pk, resolution="not_owed", note=note, seen=seen)


def test_two_proposals_are_no_agreement_and_the_customer_can_still_be_paid(desk, as_):
    refund, first, second = failed(desk), as_("operator"), as_("second_operator")
    case = case_of(refund)
    seen = seen_on(second.get("case", case.pk))
    propose(first, case, "Fraud.")

    reply = propose(second, case, "No fraud: a typing mistake.", seen)

    assert "operator proposes to close it as not owed (Fraud.)" in reply.words
    page = second.get("case", case.pk)
    assert "No fraud: a typing mistake." in page.words
    second.post("case_keep_open", case.pk, seen=seen_on(page))
    second.act("replace", refund)
    desk.approve(Refund.objects.get(generation=2))
    desk.work()
    assert [made.status for made in desk.at_provider(refund)] == ["failed", "succeeded"]


def test_an_answer_to_a_withdrawn_proposal_decides_nothing(desk, as_):
    case, first, second = case_of(failed(desk)), as_("operator"), as_("second_operator")
    propose(first, case, "Fraud.")
    agreement = {"resolution": "not_owed", "seen": seen_on(second.get("case", case.pk))}
    first.post("case_keep_open", case.pk)

    for person in (second, as_("approver")):
        assert "was turned down" in person.post("case_close", case.pk, **agreement).words
    assert Case.objects.get().closed_by is None

    propose(first, case, "Returned to another shop.")
    for action in ("case_close", "case_keep_open"):
        assert "Returned to another shop." in second.post(action, case.pk, **agreement).words
    assert (Case.objects.get().closed_by, desk.open_cases()) == (desk.cast.operator, ["failed"])

    agreement["seen"] = seen_on(second.get("case", case.pk))
    assert "is closed as not owed" in second.post("case_close", case.pk, **agreement).words


def test_closing_needs_a_note_and_a_second_closers_note_is_kept(desk, as_):
    payment, first, second = desk.payment(), as_("operator"), as_("second_operator")
    desk.provider.add_outside_refund(payment, 20_00)
    look_up_payment(account="stripe", payment_id=payment, options={})
    case = Case.objects.get()

    assert "The note is required" in first.post("case_close", case.pk, note=" ").words
    assert desk.open_cases() == ["outside_refund"]
    first.post("case_close", case.pk, note="Goodwill.")
    reply = second.post("case_close", case.pk, note="Made by mistake.", seen=case.version)

    assert "operator had closed it already" in reply.words
    assert "Made by mistake." in second.get("case", case.pk).words


def test_a_second_finding_is_shown_the_first(desk, as_):
    refund, second = desk.sent(fault="lost_request"), as_("second_operator")
    first = finding_on(desk, refund)
    claim = {"outcome": "made", "provider_refund_id": "re_1", "evidence": "By phone."}

    page = second.post("finding", refund.pk, **claim)
    assert first.evidence in page.words and "By phone." in page.words
    assert list(refund.findings.all()) == [first]

    page = second.post("finding", refund.pk, replaces=first.pk, **claim)
    assert "Finding dismissed by second_operator" in page.words
    assert "Finding on try 1: the refund was made" in second.get("evidence", refund.pk).words
    assert desk.at_provider(refund) == []


def test_a_month_closes_only_with_the_figures_that_were_shown(desk, as_):
    refund, first, second = desk.sent(), as_("operator"), as_("second_operator")
    desk.clock.set(datetime(2026, 4, 9, tzinfo=UTC))
    march = ("stripe", 2026, 3)
    stale = seen_on(first.get("month", *march))
    desk.provider.fail(refund.provider_refund_id)
    look_up_payment(account="stripe", payment_id=refund.payment_reference, options={})

    reply = first.post("close_month", *march, note="Reports are late.", seen=stale)

    assert "these have changed: differences." in reply.words
    assert (MonthClose.objects.count(), Account.objects.get().closed_through) == (0, None)
    page = first.get("month", *march)
    assert "Reports are late.</textarea>" in page.text
    first.post("close_month", *march, note="Reports are late.", seen=seen_on(page))
    for _ in range(2):
        reply = second.post("close_month", *march, note="One came back.", seen=stale)
    assert "operator had closed the month already" in reply.words
    assert closing.later_notes(MonthClose.objects.get()).count() == 1
    assert "One came back." in first.get("month", *march).words


@pytest.mark.parametrize(("button", "done"), [("reject", "rejected"), ("cancel", "cancelled")])
def test_the_second_to_stop_a_refund_is_told_who_did(desk, as_, button, done):
    refund = desk.request()
    for _ in range(2):
        first = as_("approver").post(button, refund.pk, note="No receipt")
        assert f"{done.capitalize()} {refund.reference}." in first.words

    words = as_("second_approver").post(button, refund.pk, note="Wrong amount").words

    assert f"approver had {done} {refund.reference} already." in words
    assert "Your note was not saved: “Wrong amount”" in words
