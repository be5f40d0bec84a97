"""Balances on the pages: the refund's figures, adjustments, the Owed page and "At risk"."""

import csv
import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation.alerts.topics import topics
from refunds.models import Adjustment, Refund
from refunds.services import cases, requesting
from tests.admin.scenes import case_of, failed, look_up
from tests.admin.test_every_page import HOSTILE
from tests.admin.test_queue import steps


def close_together(desk, case):
    cases.close_case(case_id=case.pk, actor=desk.cast.operator, note="Asked the provider.")
    cases.close_case(case_id=case.pk, actor=desk.cast.approver)


def underpaid(desk):
    refund = desk.sent("80.00", fault="wrong_amount")
    close_together(desk, case_of(refund, "mismatch"))
    return refund


def paid_twice(desk):
    refund = desk.sent("35.00")
    desk.provider.add_outside_refund(refund.payment_reference, 35_00, marker=refund.key)
    look_up(desk, refund)
    return refund


def record(page, refund, kind, amount, **more):
    terms = {"amount": amount, "date": "2026-03-10", "note": "Ticket 12.", **more}
    return page.post("adjust", refund.pk, kind, **terms)


def settle(as_, refund, kind, amount, **more):
    record(as_("operator"), refund, kind, amount, **more)
    as_("approver").post("adjustment_confirm", Adjustment.objects.latest("pk").pk)
    return as_("operator").get("refund", refund.pk).words


def at_risk(as_):
    return re.search(r"At risk (.*?) \d+ open case", as_("operator").get("index").words)[1]


def test_the_rest_is_paid_once_and_counts_on_the_first_reference(desk, as_):
    refund, page = underpaid(desk), as_("operator")
    words = page.get("refund", refund.pk).words
    assert "Owed $80.00 Paid $79.00 Outstanding $1.00 Pay the rest Paid another way Waive" in words
    assert "We have refunded $79.00" in words
    assert "This refund Refunded $79.00 Left$171.00" in words
    assert "We still owe you $1.00" in words
    assert "only $1.00 is left" in page.post("pay_rest", refund.pk, amount="2").words

    for _ in range(2):
        page.post("pay_rest", refund.pk, amount="1,00")
    assert steps(page, tab="second") == {"approve_new_try": [f"{refund.reference}-rest"]}
    assert "$1.00 0 s Awaiting approval" in page.get("owed").words.replace("For ", "")
    desk.approve(Refund.objects.exclude(rest_of="").get())
    desk.work()

    assert [each.amount_minor for each in desk.at_provider(refund)] == [79_00, 1_00]
    assert "Paid $80.00 Outstanding $0.00" in page.get("refund", refund.pk).words
    assert "No reference has money outstanding" in page.get("owed").words


def test_after_a_smaller_replacement_the_queue_advises_the_rest(desk, as_):
    refund = failed(desk, "56.00")
    one = desk.intent("1.00").money
    new = requesting.replace_refund(refund_id=refund.pk, actor=desk.cast.operator, money=one).refund
    assert at_risk(as_) == "$56.00"
    desk.approve(new)
    desk.work()

    assert steps(as_("operator")) == {"underpaid": [refund.reference]}
    assert at_risk(as_) == "$55.00"
    assert "Pay the rest, or record" in as_("operator").get("refund", refund.pk).words


def test_a_waiting_adjustment_is_queued_announced_and_confirmed_by_another(desk, as_):
    refund, page = failed(desk), as_("operator")
    for _ in range(2):
        record(page, refund, "paid_another_way", "100", method="bank_transfer", note=HOSTILE)
    waiting = Adjustment.objects.get()

    assert steps(page) == {}
    assert steps(page, tab="second") == {"confirm_adjustment": [refund.reference]}
    assert "operator recorded $100.00 as paid another way" in page.get("index", tab="second").words
    assert html.escape(HOSTILE) in page.get("refund", refund.pk).text
    alerts = {t.name: [t.describe(row) for row in t.rows] for t in topics(desk.clock.now())}
    assert alerts["adjustment"] == [f"{refund.reference}: $100.00 paid another way"]
    assert alerts["case"] == []
    page.post("adjustment_confirm", waiting.pk)
    assert at_risk(as_) == "$100.00"

    as_("approver").post("adjustment_confirm", waiting.pk, seen="10000")
    words = page.get("refund", refund.pk).words
    assert "Paid another way$100.00 Left$150.00" in words
    assert "We paid you $100.00 by bank transfer on 10 March 2026." in words
    assert "still owed" not in words.partition("Timeline")[0]
    assert at_risk(as_) == "Nothing"


def test_an_adjustment_is_not_confirmed_against_a_balance_that_was_not_seen(desk, as_):
    refund = failed(desk)
    record(as_("operator"), refund, "waived", "10")
    first = Adjustment.objects.get()
    settle(as_, refund, "waived", "20")

    reply = as_("approver").post("adjustment_confirm", first.pk, seen="10000")
    assert "The balance has changed" in reply.words
    as_("approver").post("adjustment_dismiss", first.pk)
    assert steps(as_("operator")) == {"failed": [refund.reference]}
    assert at_risk(as_) == "$80.00"


def test_an_adjustment_with_no_case_of_its_own_is_queued_too(desk, as_):
    refund = paid_twice(desk)
    record(as_("operator"), refund, "written_off", "35")
    assert steps(as_("operator"), tab="second") == {"confirm_adjustment": [refund.reference]}


def test_an_overpayment_is_recovered_in_part_and_the_rest_written_off(desk, as_):
    refund = paid_twice(desk)
    assert "Recovered Write off" in as_("operator").get("owed", side="overpaid").words

    words = settle(as_, refund, "recovered", "20", method="bank_transfer")
    assert "Paid $70.00 Recovered $20.00 Overpaid $15.00" in words
    assert at_risk(as_) == "$15.00"
    assert "You do not need to pay it back." in settle(as_, refund, "written_off", "15")
    assert at_risk(as_) == "Nothing"


def test_an_outside_refund_is_chosen_from_the_form(desk, as_):
    refund = failed(desk)
    made = desk.provider.add_outside_refund(refund.payment_reference, 100_00)
    look_up(desk, refund)
    form = as_("operator").get("adjust", refund.pk, "paid_another_way")
    assert f"Outside refund {made.id}, of $100.00" in form.words

    words = settle(as_, refund, "paid_another_way", "100", method=f"outside_refund {made.id}")
    assert "Paid another way $100.00 Outstanding $0.00" in words


def test_an_outside_refund_that_has_failed_since_is_not_offered_for_confirming(desk, as_):
    refund = failed(desk)
    made = desk.provider.add_outside_refund(refund.payment_reference, 100_00)
    look_up(desk, refund)
    record(as_("operator"), refund, "paid_another_way", "100", method=f"outside_refund {made.id}")
    desk.provider.fail(made.id)
    look_up(desk, refund)

    page = as_("approver").get("refund", refund.pk)
    assert "disabled>Confirm the adjustment" in page.text
    assert f"{made.id} has not succeeded." in page.words


def test_the_form_of_a_replacement_starts_from_what_is_left_to_pay(desk, as_):
    refund = failed(desk)
    settle(as_, refund, "waived", "30")
    assert as_("operator").get("replace", refund.pk).context["form"]["amount"].value() == "70.00"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ({"amount": "100.01"}, "Only $100.00 is outstanding"),
        ({"amount": "ten"}, "ten"),
        ({"amount": "5", "date": "2026-03-12"}, "in the future"),
    ],
)
def test_a_bad_adjustment_names_its_cause_and_keeps_the_note(desk, as_, typed, cause):
    reply = record(as_("operator"), failed(desk), "waived", **typed)
    assert cause in reply.words
    assert "Ticket 12." in reply.words
    assert not Adjustment.objects.exists()


def test_a_mismatch_and_a_dispute_count_their_money_once(desk, as_):
    desk.sent("80.00", fault="wrong_amount")
    assert at_risk(as_) == "$80.00"

    payment = desk.payment("500.00")
    desk.sent("100.00", payment=payment)
    unknown = desk.sent("200.00", payment=payment, fault="lost_request")
    desk.provider.dispute(payment)
    look_up(desk, unknown)
    assert at_risk(as_) == "$380.00"


def test_owed_is_by_age_and_currency_in_pages_and_in_the_export(desk, as_, monkeypatch):
    monkeypatch.setattr("refunds.admin.owed.ROWS_ON_A_PAGE", 2)
    old = failed(desk, "10.00", customer="=1+1")
    desk.clock.advance(days=8)
    euros, new, page = failed(desk, "5.00", currency="EUR"), underpaid(desk), as_("auditor")
    paid_twice(desk)

    first = page.get("owed")
    assert "Owed to customers €5.00 $11.00 3 references · oldest 8 days" in first.words
    assert "Overpaid $35.00 1 reference" in first.words
    assert first.context["totals"][1].by_age["7 to 30 days"].minor == 10_00
    second = page.get("owed", after=first.context["next_after"])
    shown = [row["balance"].reference for each in (first, second) for row in each.context["rows"]]
    assert shown == [old.reference, euros.reference, new.reference]
    assert "Waive" not in first.words
    assert page.get("owed", after="yesterday").status_code == 400
    text = b"".join(page.get("owed_csv").streaming_content).decode("utf-8-sig")
    lines = list(csv.DictReader(text.splitlines()))
    assert [line["outstanding"] for line in lines] == ["10.00", "5.00", "1.00", "-35.00"]
    assert (lines[0]["customer"], lines[0]["days"]) == ("'=1+1", "8")


def test_more_balances_take_no_more_queries(desk, as_):
    page, counts = as_("operator"), []
    page.get("owed")
    for _ in range(2):
        underpaid(desk)
        record(page, failed(desk), "waived", "5")
        with CaptureQueriesContext(connection) as queries:
            page.get("owed")
            page.get("index", tab="second")
        counts.append(sum("django_session" not in query["sql"] for query in queries))
    assert counts[0] == counts[1]
