"""The database's clock is set wrong, and later put right. The provider's stays true."""

from datetime import timedelta

import pytest
from django.db import connection
from django_q.models import Schedule

from reconciliation import due_times, processing
from reconciliation.inbound import provider_events
from reconciliation.models import AlertChannel, StoredNotice
from refunds import clock as desk_clock
from refunds.domain.errors import Conflict
from refunds.domain.evidence import Source
from refunds.models import Account, Case, Heartbeat, ProviderRefund, RateBudget
from refunds.project.running.cluster import install_schedules
from refunds.providers.clock import read_date_header
from refunds.providers.events import ProviderEvent
from refunds.rate_limiter import RateLimiter
from refunds.services import accounts
from tests.faults.matrix import (
    Killed,
    advance_with,
    assert_made_once,
    assert_promises_hold,
    can,
    claim_not_made,
    close_the_window,
    confirm,
    finish,
    kill,
    providers,
    replay,
)
from tests.project.installation import Installation, eventually


@pytest.fixture
def set_clock(desk, monkeypatch):
    """How far the desk's clock is ahead of the true time. With no arguments, it is right."""
    desk.provider.send_date_header()

    def set_ahead(**error):
        monkeypatch.setattr(desk_clock, "source", lambda: desk.clock.now() + timedelta(**error))

    return set_ahead


def listen(desk):
    processing.drain(desk.account, time_box=timedelta(seconds=20))


@providers()
@pytest.mark.parametrize("error", [{"hours": 1}, {"days": 365}])
def test_f45_a_refund_approved_on_a_clock_that_ran_ahead_is_sent(desk, set_clock, error):
    set_clock(**error)
    refund = desk.approved()
    set_clock()
    due_times.bring_forward()
    desk.work()
    assert len(desk.at_provider(refund)) == 1


@providers()
def test_f45_a_killed_workers_attempt_still_ends(desk, set_clock):
    set_clock(days=1)
    refund = desk.approved()
    with pytest.raises(Killed):
        advance_with(desk, before={2: kill})
    set_clock()
    due_times.bring_forward()
    desk.work()
    assert desk.state(refund) == "sending"  # For all we know, the call is in flight.
    desk.work(minutes=1)
    finish(desk, refund)
    assert_made_once(desk, refund)


def test_f45_a_wait_that_the_provider_asked_for_does_not_outlast_the_step(desk, set_clock):
    set_clock(days=1)
    refund = desk.approved()
    desk.provider.set_rate_limit(0, retry_after=5)
    desk.work()
    assert Account.objects.get().calm_until
    desk.provider.set_rate_limit(None)
    set_clock()
    due_times.bring_forward()
    desk.work()
    assert_made_once(desk, refund)


def test_f45_sweeps_go_back_over_what_they_missed(desk, set_clock):
    listen(desk)
    set_clock(days=1)
    listen(desk)
    desk.clock.advance(hours=1)
    made = desk.provider.add_outside_refund(desk.payment(), 5_00)
    desk.clock.advance(hours=1)
    listen(desk)
    assert not ProviderRefund.objects.exists()
    set_clock()
    due_times.bring_forward()
    listen(desk)
    assert ProviderRefund.objects.get().provider_id == made.id


def test_f45_webhooks_alerts_and_heartbeats_are_freed(desk, set_clock):
    set_clock(days=1)
    provider_events.store(desk.account, Source.WEBHOOK, {"event": ProviderEvent(kind="event")})
    AlertChannel.objects.create(name="email", quiet_until=desk_clock.now())
    Heartbeat.objects.create(worker="dead", seen_at=desk_clock.now())
    set_clock()
    due_times.bring_forward()
    assert StoredNotice.objects.get().due_at <= desk_clock.now()
    assert AlertChannel.objects.get().quiet_until <= desk_clock.now()
    assert not Heartbeat.objects.exists()


@providers()
def test_f45_on_a_true_clock_no_wait_is_cut_short(desk):
    desk.provider.start_refunds_as("pending")
    desk.sent()
    desk.provider.go_down("503")
    desk.sent()
    for _ in range(8):
        desk.work(hours=7)
        listen(desk)
        assert due_times.bring_forward() == 0


def test_f45_a_real_worker_starts_on_a_database_full_of_tomorrows(
    desk, database_url, tmp_path, settings
):
    with connection.cursor() as cursor:
        cursor.execute("SELECT now() + interval '1 day'")
        (tomorrow,) = cursor.fetchone()
    desk.clock.set(tomorrow)
    refund = desk.approved()
    Account.objects.update(calm_until=tomorrow)
    RateBudget.objects.update(reserved_at=tomorrow, next_slot_at=tomorrow)
    install_schedules()
    Schedule.objects.update(next_run=tomorrow)
    live = Installation(
        tmp_path / "home", DATABASE_URL=database_url, REFUND_DESK_SECRET_KEY=settings.SECRET_KEY
    )
    live.configure_stripe(desk.provider)
    try:
        live.start("worker")
        eventually(lambda: desk.at_provider(refund))
        eventually(Schedule.objects.filter(name="forget_notices", task__isnull=False).exists)
    finally:
        live.close()


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("knows_when_reserved", [True, False])
def test_f45_the_rate_limit_keeps_its_queue_and_loses_the_step(desk, knows_when_reserved):
    limiter = RateLimiter(account="slow", requests_per_second=0.01)
    limiter._seconds_to_next_block()
    budget, day = RateBudget.objects.get(pk="slow"), timedelta(days=1)
    budget.next_slot_at += day
    budget.reserved_at = budget.reserved_at + day if knows_when_reserved else None
    budget.save()
    expected = limiter._interval if knows_when_reserved else 0
    assert limiter._seconds_to_next_block() == pytest.approx(expected, abs=30)


@providers()
@pytest.mark.parametrize("wrong_when", ["sent", "replayed"])
def test_f46_no_step_lengthens_a_replay_window(desk, set_clock, wrong_when):
    set_clock(days=60 if wrong_when == "sent" else 0)
    refund = desk.sent(fault="lost_request")
    close_the_window(desk)
    if wrong_when == "sent":
        set_clock()
    else:
        set_clock(seconds=(refund.first_sent_at - desk.clock.now()).total_seconds())
    due_times.bring_forward()
    desk.work(minutes=15)
    with pytest.raises(Conflict, match="window has closed"):
        replay(desk, refund)
    assert desk.provider.call_count("send") == 1
    assert_promises_hold()


@providers()
@pytest.mark.parametrize(("when_sent", "when_confirmed"), [(-2, 0), (0, 2), (365, 0)])
def test_f46_no_step_shortens_a_quiet_period_or_stretches_it_for_long(
    desk, set_clock, when_sent, when_confirmed
):
    set_clock(days=when_sent)
    refund = desk.sent(fault="lost_request")
    finding = claim_not_made(desk, refund)
    set_clock(days=when_confirmed)
    quiet_hours = max(24, can(desk).report_lag_seconds / 3600)
    for hours in (0, quiet_hours - 1):
        desk.clock.advance(hours=hours)
        with pytest.raises(Conflict, match="too early"):
            confirm(desk, finding)
    desk.clock.advance(hours=2)
    confirm(desk, finding)
    assert desk.state(refund) == "failed"


def test_f46_no_step_shortens_the_wait_after_a_restore(desk, set_clock):
    accounts.pause_after_restore(backup_taken_at=desk.clock.now())
    for error in ({"days": 2}, {}):
        set_clock(**error)
        listen(desk)
        assert accounts.why_not_resumable(Account.objects.get())
    due_times.bring_forward()
    listen(desk)
    desk.clock.advance(hours=25)
    listen(desk)
    assert accounts.why_not_resumable(Account.objects.get()) is None


@providers()
def test_f46_a_wrong_clock_has_a_case_until_it_is_put_right(desk, set_clock):
    set_clock(hours=3)
    desk.sent()
    assert "ahead of the provider's" in Case.objects.get(kind="account", closed_at=None).summary
    set_clock()
    desk.sent()
    assert desk.open_cases() == []


@pytest.mark.parametrize("value", ["", "soon", "0", "Fri, 31 Dec 9999 23:59:59 GMT"])
def test_a_date_header_that_makes_no_sense_is_no_witness(value):
    assert read_date_header(value) is None
