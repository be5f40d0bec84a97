"""Stored sums never change what a page shows: only how many rows it reads."""

import threading
from datetime import date, timedelta

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from reconciliation import overview
from reconciliation.close.period import Period
from reconciliation.exports import journal
from reconciliation.sums import stored
from reconciliation.verify.invariants import find_breaches
from refunds.models import PeriodSums, Refund, UnsummedChange
from refunds.services.lookups import look_up
from tests.books.test_overview import tell_story

MARCH, SPRING = Period.month_of(date(2026, 3, 1)), Period(date(2026, 1, 1), date(2026, 6, 30))
PERIODS = [SPRING, MARCH, MARCH.month_after, Period(date(2026, 3, 2), date(2026, 4, 20))]


def refresh():
    stored.refresh(time_box=timedelta(minutes=1))


def shown(account=""):
    return [(overview.charts(each, account), journal.balances(each, account)) for each in PERIODS]


def from_the_records(account=""):
    with transaction.atomic():
        PeriodSums.objects.all().delete()
        found = shown(account)
        transaction.set_rollback(True)
    return found


def send_back(desk, reference):
    refund = Refund.objects.get(reference=reference)
    desk.provider.fail(refund.provider_refund_id)
    look_up(refund_id=refund.pk, actor=desk.cast.operator)


def test_a_change_to_a_summed_day_shows_at_once(desk):
    tell_story(desk)
    changes = [
        lambda: send_back(desk, "a"),
        lambda: (desk.approve(Refund.objects.get(reference="waiting")), desk.work()),
        lambda: desk.sent("3.00"),
        # As when a withdrawn report was the only sign of a success. No event tells of that.
        lambda: Refund.objects.filter(reference="c").update(has_succeeded=False),
    ]
    for change in changes:
        refresh()
        assert not UnsummedChange.objects.exists()
        before = shown()
        assert before == from_the_records()
        change()
        assert before != shown() == from_the_records()
        assert shown(desk.account) != shown("other") == from_the_records("other")


def test_summed_days_are_not_read_again(desk):
    tell_story(desk)
    refresh()
    with CaptureQueriesContext(connection) as queries:
        for kind in (stored.REFUNDS, stored.ENTRIES):
            assert stored.read(kind, MARCH)
            assert stored.read(kind, Period(date(2026, 3, 2), date(2026, 4, 1)))
    assert not [q for q in queries if "refunds_refund" in q["sql"] or "journalentry" in q["sql"]]


def test_a_refund_on_its_way_outdates_no_sum_of_refunds(desk):
    desk.approved()
    assert not UnsummedChange.objects.exclude(requested_at=None).exists()


def test_the_days_follow_a_new_time_zone(desk):
    day = desk.sent("10.00").created_at.date()
    desk.clock.advance(days=2)
    refresh()
    assert stored.read(stored.REFUNDS, Period(day, day))
    desk.configure(time_zone="Etc/GMT+12")
    for _ in range(2):
        assert not stored.read(stored.REFUNDS, Period(day, day))
        assert stored.read(stored.REFUNDS, Period(*[day - timedelta(days=1)] * 2))
        refresh()


@pytest.mark.django_db(transaction=True)
def test_a_change_that_commits_after_the_job_has_read_is_not_lost(desk):
    refund = desk.sent("10.00")
    written, summed = threading.Event(), threading.Event()

    def slow_commit():
        with transaction.atomic():
            Refund.objects.update(state_since=refund.state_since + timedelta(hours=2))
            written.set()
            summed.wait(30)
        connection.close()

    (thread := threading.Thread(target=slow_commit)).start()
    assert written.wait(30)
    refresh()
    before = shown()
    summed.set()
    thread.join()
    assert before != shown() == from_the_records()


@pytest.mark.parametrize("kind", [stored.REFUNDS, stored.ENTRIES], ids=lambda kind: kind.name)
def test_verify_finds_a_wrong_sum(desk, kind):
    tell_story(desk)
    refresh()
    sums = PeriodSums.objects.get(kind=kind.name, first_day=MARCH.ends[0], last_day=MARCH.ends[1])
    sums.rows[0][-1] += 1
    sums.save()
    (breach,) = find_breaches()
    assert f"{kind.name} from 2026-03-01 to 2026-03-31 differ" in breach.detail
    sums.delete()
