"""The close claims only what the desk knows, and every cent of the reports counts in one month."""

import random
from datetime import timedelta

import pytest

from reconciliation import tasks as jobs
from reconciliation.close import closing
from reconciliation.models import MonthClose, Report
from reconciliation.reports.fetching import fetch_reports
from reconciliation.reports.importing import import_report
from reconciliation.reports.withdrawing import withdraw_report
from reconciliation.verify.invariants import find_breaches
from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import Account, Case
from refunds.services.cases import close_case
from tests.books.test_close import APRIL, MARCH, close, figures, totals
from tests.support.inbound import deliver

MAY = APRIL.month_after
MONTHS = (MARCH, APRIL, MAY, MAY.month_after)


@pytest.fixture
def upload(desk, tmp_path):
    def upload(text, *days):
        (path := tmp_path / "report.csv").write_text(text)
        return import_report(account=desk.account, path=path, actor=None, days=days or None)

    return upload


def test_days_before_the_account_was_added_and_days_to_come_lack_a_report(desk, upload):
    february = MARCH.month_before
    upload(desk.provider.settlement_report(february.start, february.end), *february.days[:2])

    assert figures(february).uncovered_days == february.days[2:]
    assert (figures(MAY).ties_out, figures(MAY).uncovered_days) == (False, MAY.days)
    with pytest.raises(InvalidInput, match="say why"):
        close(desk, february)


def test_a_correction_or_withdrawal_after_the_close_counts_in_the_open_month(desk, upload):
    desk.sent("95.20")
    desk.clock.set(APRIL.start)
    right = desk.provider.settlement_report(MARCH.start, MARCH.end)
    wrong = upload(right.replace("95.20", "92.50"))
    close(desk, MARCH, "One amount differs.")

    correction = upload(right)
    assert (totals(MARCH), totals(APRIL)) == ([(95_20, 95_20, 92_50)], [(0, 0, 2_70)])
    assert figures(APRIL).open_count == 0

    for report in (wrong, correction):
        withdraw_report(report_id=report.pk, actor=None, reason="Not final")
    jobs.import_waiting()
    assert totals(APRIL) == [(0, 0, -92_50)]
    assert {each.title: each.count for each in figures(APRIL).listings}["Reports withdrawn"] == 2


def test_a_case_closed_after_the_month_ended_is_listed_in_its_close(desk, upload):
    desk.provider.add_outside_refund(desk.payment(), 7_00)
    desk.clock.set(APRIL.start + timedelta(days=2))
    upload(desk.provider.settlement_report(MARCH.start, MARCH.end))
    case = close_case(case_id=Case.objects.get().pk, actor=desk.cast.operator)

    [listed] = (each for each in figures(MARCH).listings if each.title == "Cases closed by hand")
    assert [each.case_id for each in listed.first] == [case.pk]


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_no_month_closes_on_a_clock_that_was_measured_to_be_wrong(desk, monkeypatch):
    desk.provider.send_date_header()
    monkeypatch.setattr(clock, "source", lambda: desk.clock.now() + timedelta(days=32))
    desk.sent()
    with pytest.raises(Conflict, match="wrong clock"):
        close(desk, MARCH, "It seems to be over.")
    assert Account.objects.get().closed_through is None

    monkeypatch.setattr(clock, "source", desk.clock.now)
    desk.clock.set(APRIL.start)
    closing.check_clock_again() if desk.account == "adyen" else desk.sent()
    assert close(desk, MARCH, "It is over.").first_day == MARCH.first_day


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
@pytest.mark.parametrize("seed", range(3))
def test_in_any_order_the_months_add_up_to_the_providers_books(desk, upload, seed):
    dice, amounts = random.Random(seed), ["11.10", "22.20", "33.30", "44.40"]
    first = desk.sent(amounts[0], fault="lost_reply")
    desk.provider.add_outside_refund(desk.payment(), 22_20)
    desk.clock.set(APRIL.start + timedelta(days=1))
    desk.provider.fail(desk.at_provider(first)[0].id)
    desk.sent(amounts[2])
    desk.clock.set(MAY.start + timedelta(days=1))
    desk.sent(amounts[3], fault="lost_reply")
    desk.clock.set(MAY.end + timedelta(days=5))
    active_days = {day.replace(day=1): day for day in (MARCH.days[9], APRIL.days[1], MAY.days[1])}
    books = 22_20 + 33_30 + 44_40
    to_close, mistaken = list(MONTHS[dice.randrange(2) : 3]), set()

    def true_text(month):
        return desk.provider.settlement_report(month.start, month.end)

    def withdraw(pk):
        withdraw_report(report_id=pk, actor=None, reason="Not final")
        jobs.import_waiting()

    def fetch(month):
        if desk.account == "adyen":  # It announces a file for each day's batch.
            deliver(desk, [desk.provider.close_batch(active_days[month.first_day])])
        fetch_reports(desk.account, since=None if desk.account == "adyen" else month.start)

    steps = ["fetch", "close", *["upload", "mistake", "withdraw"] * 2]
    for step in dice.sample(steps * 2, k=14):
        month = dice.choice(MONTHS[:3])
        standing = list(Report.objects.filter(state="imported").order_by("pk"))
        if step == "fetch":
            fetch(month)
        elif step == "upload":
            upload(true_text(month), month.first_day, month.last_day)
        elif step == "mistake":
            text = true_text(month)
            for amount in dice.sample(amounts, 2):
                text = text.replace(amount, dice.choice(["9.01", "9.02"]))
            mistaken.add(upload(text).pk)
        elif step == "withdraw" and standing:
            withdraw(dice.choice(standing).pk)
        elif step == "close" and to_close:
            close(desk, to_close.pop(0), "As it stands.")
    closed = list(MonthClose.objects.order_by("pk").values_list("figures", flat=True))

    for month in MONTHS[:3]:
        upload(true_text(month), month.first_day, month.last_day)
    for report in Report.objects.filter(pk__in=mistaken, state="imported").order_by("pk"):
        withdraw(report.pk)

    sums = [each for month in MONTHS for each in totals(month)]
    assert sum(provider for _, _, provider in sums) == books
    assert sum(journal for _, journal, _ in sums) == books
    assert list(MonthClose.objects.order_by("pk").values_list("figures", flat=True)) == closed
    assert not list(find_breaches())
