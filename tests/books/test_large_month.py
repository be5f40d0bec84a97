"""A large month's page shows kept figures, and says so. Closing trusts only the records."""

from datetime import date

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation.close import closing, kept
from reconciliation.close.period import Period
from reconciliation.models import MonthClose
from refunds.models import Account

MARCH = Period.month_of(date(2026, 3, 1))


@pytest.fixture
def url(client, desk, monkeypatch):
    monkeypatch.setattr(kept, "LARGE", 1)
    desk.sent("10.00")
    client.force_login(desk.cast.operator)
    return f"/close/{desk.account}/2026-03/"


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
    kept.keep(account, MARCH, stale, as_of=desk.clock.now())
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
