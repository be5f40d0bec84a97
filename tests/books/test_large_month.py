"""A large month's page shows kept figures, and says so. Closing trusts only the records."""

import threading
from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation.close import closing, kept
from reconciliation.close.period import Period
from reconciliation.models import MonthClose, Report
from reconciliation.reports.importing import import_report
from reconciliation.reports.withdrawing import withdraw_report
from reconciliation.tasks import import_waiting
from refunds.models import Account, Refund
from tests.books.test_sums import send_back

MARCH = Period.month_of(date(2026, 3, 1))


@pytest.fixture
def url(client, desk, monkeypatch):
    monkeypatch.setattr(kept, "LARGE", 1)
    desk.sent("10.00")
    client.force_login(desk.cast.operator)
    return f"/close/{desk.account}/2026-03/"


@pytest.fixture
def bring_report(desk, url, tmp_path):
    desk.sent("5.00")
    text = desk.provider.settlement_report(MARCH.start, MARCH.end)
    desk.clock.advance(days=35)

    def bring(change=lambda text: text):
        (path := tmp_path / "march.csv").write_text(change(text))
        import_report(account=desk.account, path=path, actor=None, days=MARCH.ends)

    return bring


def refunded(page):
    return str(page.context["figures"].tie_out[0].desk)


def test_a_small_month_is_always_of_this_moment(client, url):
    closing.keep_large_months()
    assert [b"As of" in client.get(url).content for _ in range(2)] == [False, False]


def test_the_page_says_as_of_when_and_reads_no_refund(client, desk, url):
    desk.sent("5.00")
    closing.keep_large_months()
    desk.sent("1.00")
    with CaptureQueriesContext(connection) as queries:
        page = client.get(url)
    assert (refunded(page), b"As of" in page.content) == ("$15.00", True)
    assert not [each for each in queries if "refunds_event" in each["sql"]]
    client.post(f"{url}update/")
    assert refunded(client.get(url)) == "$16.00"


@pytest.mark.parametrize("minutes", [61, -1])
def test_figures_that_are_old_or_from_the_future_are_not_shown(client, desk, url, minutes):
    desk.sent("5.00")
    closing.keep_large_months()
    desk.sent("1.00")
    desk.clock.advance(minutes=minutes)
    page = client.get(url)
    assert (refunded(page), b"As of" in page.content) == ("$16.00", False)


def test_kept_figures_that_are_out_of_date_close_no_month(client, desk, url):
    desk.sent("5.00")
    account = Account.objects.get()
    stale = closing.figures_of(account, MARCH)
    desk.sent("1.00")
    desk.clock.advance(days=31)
    kept.keep(account, MARCH, stale, as_of=desk.clock.now(), basis=kept.basis_of(account))
    client.force_login(desk.cast.operator)
    for shown, closes in (("$15.00", 0), ("$16.00", 1)):
        page = client.get(url)
        assert refunded(page) == shown
        client.post(f"{url}close/", {"seen": page.context["figures"].version, "note": "No reports"})
        assert MonthClose.objects.count() == closes
    page = client.get(url)
    assert (refunded(page), b"As of" in page.content) == ("$16.00", False)


def test_differences_come_a_page_at_a_time(client, desk, url, monkeypatch):
    monkeypatch.setattr("reconciliation.admin.close.PAGE_SIZE", 2)
    desk.sent("5.00"), desk.sent("1.00")
    pages = [client.get(f"{url}?page={number}").context["differences"] for number in (1, 2)]
    assert [len(page) for page in pages] == [2, 1]
    assert len({each.reference for page in pages for each in page}) == 3


@pytest.mark.parametrize("change", ["withdrawal", "correction", "late failure"])
def test_kept_figures_give_way_to_what_can_turn_the_verdict(
    client, desk, url, bring_report, change
):
    client.force_login(desk.cast.operator)
    assert "No report covers" in client.get(url).text
    bring_report()
    pages = [client.get(url).text for _ in range(2)]
    assert [("As of" in text, "The month ties out" in text) for text in pages] == [
        (False, True),
        (True, True),
    ]
    if change == "withdrawal":
        withdraw_report(report_id=Report.objects.get().pk, actor=None, reason="A draft")
        import_waiting()
    elif change == "correction":
        bring_report(lambda text: text.replace("-5.00", "-4.00"))
    else:
        send_back(desk, Refund.objects.first().reference)
    assert "The month ties out" not in client.get(url).text


def test_kept_figures_are_of_one_time_zone(client, desk, url):
    desk.sent("5.00")
    closing.keep_large_months()
    desk.configure(time_zone="Europe/London")  # Its March begins with UTC's, and ends earlier.
    assert "As of" not in client.get(url).text


def test_a_closed_month_is_not_said_to_be_worked_out_again(client, desk, url, bring_report):
    bring_report()
    closing.close_month(account=Account.objects.get(), month=MARCH, actor=desk.cast.operator)
    client.force_login(desk.cast.auditor)
    assert "closed the month meanwhile" in client.post(f"{url}update/", follow=True).text


@pytest.mark.django_db(transaction=True)
def test_a_report_that_arrives_midway_is_not_taken_as_compared(desk, tmp_path, monkeypatch):
    desk.provider.add_outside_refund(desk.payment(), 4500)
    (path := tmp_path / "march.csv").write_text(
        desk.provider.settlement_report(MARCH.start, MARCH.end)
    )
    desk.clock.advance(days=35)
    read = closing.TieOutReader.read

    def bring_report():
        import_report(account=desk.account, path=path, actor=None, days=MARCH.ends)
        connection.close()

    def read_and_then_import(reader):
        differences = read(reader)
        (thread := threading.Thread(target=bring_report)).start()
        thread.join()
        return differences

    with monkeypatch.context() as patch:
        patch.setattr(closing.TieOutReader, "read", read_and_then_import)
        assert not closing.figures_of(Account.objects.get(), MARCH).ties_out
    assert closing.figures_of(Account.objects.get(), MARCH).open_count == 1


def test_a_new_case_keeps_nobody_waiting_for_a_month_that_does_not_tie_out(client, desk, url):
    refund = desk.sent("5.00")
    closing.keep_large_months()
    send_back(desk, refund.reference)
    assert "As of" in client.get(url).text
