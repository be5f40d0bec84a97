"""Corrections and withdrawals: what each file said stays, and the desk follows those that stand."""

import io
from datetime import date

import pytest
from django.core.management import call_command
from django.db import DatabaseError, transaction

from reconciliation import tasks as jobs
from reconciliation.models import Report, ReportLine, ReportRow
from reconciliation.reports import importing, queries, withdrawing
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.models import Account, Case, JournalEntry
from refunds.project.management.commands import withdraw_report as command
from refunds.services import accounts, findings, lookups
from refunds.services.requesting import replace_refund
from tests.reports import files
from tests.reports.test_importing import (
    DAY,
    MARCH,
    on_adyen,
    on_each,
    reported,
    row_of,
    the_promises_hold,  # noqa: F401
)
from tests.support.inbound import deliver


def withdraw(desk, report):
    withdrawing.withdraw_report(report_id=report.pk, actor=desk.cast.operator, reason="Wrong file")
    jobs.import_waiting()
    assert Report.objects.get(pk=report.pk).state == "withdrawn"


def paid():
    entries = JournalEntry.objects.filter(kind__in=("refund", "reversal")).order_by("pk")
    return [each.amount_minor * (1 if each.kind == "refund" else -1) for each in entries]


def test_a_file_that_comes_again_does_not_undo_its_correction(desk, load, client):
    refund = desk.sent("95.20")
    wrong, right = (files.stripe(row_of(desk, refund, amount=each)) for each in ("92.50", "95.20"))
    first, correction, again = load(wrong), load(right), load(wrong + "\n")

    assert (again.new_rows, reported("stripe", "USD"), desk.open_cases()) == (0, 95_20, [])
    client.force_login(desk.cast.auditor)
    assert "92.50" not in client.get(f"/reports/{correction.pk}/").text
    assert "$92.50" in client.get(f"/reports/{first.pk}/").text
    withdraw(desk, first)
    assert reported("stripe", "USD") == 95_20
    withdraw(desk, correction)
    assert (reported("stripe", "USD"), desk.open_cases()) == (92_50, ["mismatch"])
    with pytest.raises(DatabaseError, match="Cannot update"), transaction.atomic():
        ReportLine.objects.update(amount_minor=1)


@on_each
def test_a_refund_that_rested_on_it_alone_is_unknown_again(desk, load):
    refund = desk.sent(fault="lost_reply")

    withdraw(desk, load())

    assert (desk.state(refund), desk.open_cases()) == ("unknown", ["unknown"])
    assert (paid(), reported(desk.account, "USD")) == ([10000, -10000], 0)
    assert queries.coverage(desk.account) == []
    load()
    assert (desk.state(refund), desk.open_cases(), sum(paid())) == ("succeeded", [], 10000)
    assert len(desk.at_provider(refund)) == 1


@pytest.mark.parametrize(
    ("provider_name", "witness"), [("stripe", "lookup"), ("adyen", "webhook"), ("adyen", "report")]
)
def test_what_another_source_has_shown_since_stays(desk, load, witness):
    refund = desk.sent(fault="lost_reply")
    report = load()
    if witness == "lookup":
        lookups.look_up(refund_id=refund.pk, actor=desk.cast.operator)
    else:
        deliver(desk) if witness == "webhook" else load()

    withdraw(desk, report)

    assert (desk.state(refund), desk.open_cases(), paid()) == ("succeeded", [], [10000])


@on_adyen
def test_a_refund_goes_back_to_what_the_reply_or_a_finding_said(desk, load):
    pending, found = desk.sent(), desk.sent(fault="lost_reply")
    finding = findings.record_finding(
        refund_id=found.pk,
        actor=desk.cast.operator,
        outcome="made",
        evidence="Seen",
        provider_refund_id=desk.at_provider(found)[0].id,
    )
    findings.confirm_finding(finding_id=finding.pk, actor=desk.cast.second_operator)

    withdraw(desk, load())

    assert (desk.state(pending), desk.state(found), sum(paid())) == ("pending", "succeeded", 10000)
    findings.propose_retraction(finding_id=finding.pk, actor=desk.cast.operator, note="Unsure")


@pytest.mark.parametrize(
    ("provider_name", "fault", "back", "state"),
    [
        ("stripe", None, "refund_failure", "succeeded"),
        ("adyen", "lost_reply", "RefundedReversed", "unknown"),
    ],
)
def test_withdrawing_a_return_holds_the_unsent_replacement(desk, load, fault, back, state):
    refund = desk.sent(fault=fault, currency="EUR" if desk.account == "adyen" else "USD")
    report = load(getattr(files, desk.account)(row_of(desk, refund), row_of(desk, refund, back)))
    replacement = replace_refund(refund_id=refund.pk, actor=desk.cast.operator).refund
    desk.approve(replacement)

    withdraw(desk, report)

    replacement.refresh_from_db()
    assert (desk.state(refund), "Another try" in replacement.hold) == (state, True)
    desk.work()
    assert (desk.state(replacement), sum(paid())) == (
        "approved",
        10000 if state == "succeeded" else 0,
    )
    assert len(desk.at_provider(refund)) == 1


def test_a_refund_that_a_standing_report_proves_is_never_unknown(desk, load):
    refund = desk.sent(fault="lost_reply")
    load(files.stripe(row_of(desk, refund)))

    withdraw(desk, load(files.stripe(row_of(desk, refund, "refund_failure"))))

    assert (desk.state(refund), desk.open_cases()) == ("succeeded", [])
    assert (paid(), Case.objects.filter(kind="unknown").count()) == ([10000, -10000, 10000], 1)


def test_an_outside_refund_is_booked_at_the_amount_that_stands(desk, load):
    now = desk.clock.now()
    wrong, right = (load(files.stripe(files.stripe_row(now, amount=a))) for a in ("9.00", "8.00"))

    withdraw(desk, wrong)
    assert (paid(), "mismatch" in desk.open_cases()) == ([900, -900, 800], False)
    withdraw(desk, right)
    assert (sum(paid()), desk.open_cases()) == (0, [])


def test_no_row_is_missing_from_a_withdrawn_report(desk, load):
    desk.sent()
    desk.clock.advance(days=30)
    report = load(files.stripe(), days=MARCH)
    assert desk.open_cases() == ["missing_from_report"]
    withdraw(desk, report)
    assert desk.open_cases() == []


def test_a_file_without_markers_is_refused_where_its_ids_are_another_accounts(desk, load):
    other = desk.simulator.provider("stripe", "eu")
    desk.add_account("stripe-eu", other)
    refund = desk.sent(account="stripe-eu", payment=other.add_payment(25000, "USD"))

    for ids in ({"id": refund.provider_refund_id}, {"payment": refund.payment_reference}):
        with pytest.raises(InvalidInput, match="refunds of the account stripe-eu"):
            load(files.stripe(files.stripe_row(desk.clock.now(), **ids)))
    assert not ReportRow.objects.exists()


def test_a_file_in_the_wrong_account_moves_to_the_right_one(desk, load, tmp_path, monkeypatch):
    desk.add_account("stripe-eu", desk.simulator.provider("stripe", "eu"))
    report = load(files.stripe(files.stripe_row(desk.clock.now())))
    monkeypatch.setattr(command.Command, "prepares_database", False)
    right = {"account": "stripe-eu", "path": tmp_path / "report.csv", "actor": None}
    with pytest.raises(InvalidInput, match="withdraw it first"):
        importing.import_report(**right)

    call_command("withdraw_report", str(report.pk), "--reason", "EU's", stdout=io.StringIO())
    importing.import_report(**right)

    entries = JournalEntry.objects.order_by("pk").values_list("account", "kind")
    assert list(entries) == [("stripe", "refund"), ("stripe", "reversal"), ("stripe-eu", "refund")]


@on_adyen
def test_a_withdrawn_report_does_not_end_the_wait_after_a_restore(desk, load):
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())
    first = desk.clock.now().date() - DAY
    report = load(files.adyen(), days=(first, desk.clock.advance(days=5).date()))
    assert Account.objects.get().caught_up_to
    withdraw(desk, report)
    assert Account.objects.get().caught_up_to is None


def test_an_operator_withdraws_once_and_says_why(desk, load):
    ask = {"report_id": load(files.stripe(files.stripe_row(desk.clock.now()))).pk}
    with pytest.raises(NotAllowed):
        withdrawing.withdraw_report(**ask, actor=desk.cast.auditor, reason="Wrong")
    with pytest.raises(InvalidInput):
        withdrawing.withdraw_report(**ask, actor=desk.cast.operator, reason=" ")
    withdrawing.withdraw_report(**ask, actor=desk.cast.operator, reason="Wrong")
    with pytest.raises(Conflict, match="already"):
        withdrawing.withdraw_report(**ask, actor=desk.cast.operator, reason="Wrong")


def test_a_report_covers_only_its_stated_days_and_never_the_future(desk, load):
    now, february = desk.clock.now(), (date(2026, 2, 1), date(2026, 2, 28))
    old, due, ahead = (files.stripe_row(now + n * DAY, "charge") for n in (-90, -20, 40))
    with pytest.raises(InvalidInput, match="has nothing in the days stated"):
        load(files.stripe(old), days=february)
    with pytest.raises(InvalidInput, match="in the future"):
        load(files.stripe(ahead))

    load(files.stripe(old, due), days=february)
    assert [(span.first_day, span.last_day) for span in queries.coverage("stripe")] == [february]
    load(files.stripe(due, ahead))
    desk.clock.advance(days=60)
    assert queries.uncovered_days("stripe", *MARCH)[0] == now.date()
