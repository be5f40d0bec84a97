from datetime import UTC, date, datetime, timedelta

import pytest

from reconciliation.close import closing
from reconciliation.close.period import Period
from reconciliation.reports.importing import import_report
from refunds.domain.errors import Conflict, InvalidInput, NotAllowed
from refunds.models import Account, Case
from refunds.services.cases import close_case
from refunds.services.lookups import look_up
from tests.services.test_retractions import agree, found_made, propose
from tests.support.books import movements
from tests.support.inbound import deliver

MARCH = Period.month_of(date(2026, 3, 1))
APRIL = MARCH.month_after


@pytest.fixture
def bring_report(desk, tmp_path):
    def bring(month):
        desk.clock.set(max(desk.clock.now(), month.end + timedelta(days=4)))
        path = tmp_path / "report.csv"
        path.write_text(desk.provider.settlement_report(month.start, month.end))
        days = month.first_day, month.last_day
        import_report(account=desk.account, path=path, actor=None, days=days)

    return bring


def figures(month):
    found = closing.figures_of(Account.objects.get(), month)
    for each in found.roll_forward:
        moved = each.sent.minor - each.succeeded.minor - each.failed.minor
        assert each.opening.minor + moved == each.closing.minor
    for each in found.tie_out if found.has_reports else ():
        assert (
            each.provider.minor - each.journal.minor
            == each.explained.minor + each.unexplained.minor
        )
    return found


def totals(month):
    return [(t.desk.minor, t.journal.minor, t.provider.minor) for t in figures(month).tie_out]


def close(desk, month, note="", actor=None):
    account, actor = Account.objects.get(), actor or desk.cast.operator
    return closing.close_month(account=account, month=month, actor=actor, note=note)


@pytest.mark.parametrize("provider_name", ["stripe", "adyen", "paypal"])
def test_a_clean_month_ties_out_in_each_currency_once_reports_cover_it(desk, bring_report):
    desk.sent("100.00")
    desk.sent("20.50", currency="EUR")
    deliver(desk)
    desk.clock.set(APRIL.start)
    assert (figures(MARCH).ties_out, figures(MARCH).open_count) == (False, 2)
    with pytest.raises(InvalidInput, match="say why"):
        close(desk, MARCH)

    bring_report(MARCH)

    assert totals(MARCH) == [(20_50,) * 3, (100_00,) * 3]
    assert (figures(MARCH).ties_out, figures(MARCH).differences) == (True, [])


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_an_account_with_its_own_ledger_has_the_desks_figures_alone(desk):
    desk.sent()
    (total,) = figures(MARCH).tie_out
    assert (total.desk.minor, total.journal, total.provider) == (100_00, None, None)


def test_the_roll_forward_carries_what_is_unresolved_into_the_next_month(desk):
    desk.sent("1.00")
    desk.sent("2.00", fault="fail_at_once")
    pending = desk.sent("4.00", fault="stay_pending")
    desk.sent("8.00", fault="refuse")
    desk.approved("16.00")
    desk.provider.inject("refuse", status=429)
    desk.work()
    desk.clock.set(APRIL.start)
    desk.provider.settle(pending.provider_refund_id)
    desk.work()

    def line(month):
        (each,) = figures(month).roll_forward
        return [
            m.minor for m in (each.opening, each.sent, each.succeeded, each.failed, each.closing)
        ]

    assert line(MARCH) == [0, 15_00, 1_00, 10_00, 4_00]
    assert line(APRIL) == [4_00, 16_00, 20_00, 0, 0]


def test_a_reply_lost_at_midnight_is_a_difference_of_timing(desk, bring_report):
    desk.clock.set(MARCH.end - timedelta(seconds=3))
    desk.sent(fault="lost_reply")
    desk.work(seconds=10)
    bring_report(MARCH)

    assert (totals(MARCH), totals(APRIL)) == ([(0, 100_00, 100_00)], [(100_00, 0, 0)])
    assert figures(MARCH).ties_out
    assert "different months" in figures(MARCH).differences[0].why


def test_the_month_is_the_desks_and_not_utcs(desk):
    desk.configure(time_zone="Asia/Tokyo")
    desk.clock.set(datetime(2026, 3, 31, 16, tzinfo=UTC))
    desk.sent()

    assert movements().get().posted_on == date(2026, 4, 1)
    assert (totals(MARCH), totals(APRIL)) == ([], [(100_00, 100_00, 0)])


def test_a_closed_month_never_changes_and_later_evidence_points_back(desk, bring_report):
    returned = desk.sent("10.00")
    desk.provider.add_outside_refund(desk.payment(), 7_00)
    desk.clock.set(APRIL.start)
    close(desk, MARCH, note="The report is late.")
    closed = figures(MARCH)

    bring_report(MARCH)
    close_case(case_id=Case.objects.get(closed_at=None).pk, actor=desk.cast.operator)
    desk.provider.fail(returned.provider_refund_id)
    look_up(refund_id=returned.pk, actor=desk.cast.operator)
    bring_report(APRIL)

    assert figures(MARCH) == closed
    march_entries = movements().filter(posted_on__lte=MARCH.last_day)
    assert [entry.amount_minor for entry in march_entries] == [10_00]
    assert totals(APRIL) == [(-10_00, -3_00, 7_00)]
    late = figures(APRIL).listings[0].first
    assert [each.points_back_to for each in late] == [date(2026, 3, 10)] * 2


def test_months_close_in_order_once_they_have_ended_and_by_an_operator(desk):
    with pytest.raises(Conflict, match="not ended"):
        close(desk, MARCH, "Early.")
    desk.clock.advance(days=100)
    with pytest.raises(NotAllowed):
        close(desk, MARCH, "Mine.", actor=desk.cast.auditor)
    assert close(desk, MARCH, "No reports.").pk == close(desk, MARCH).pk
    with pytest.raises(Conflict, match="Close April 2026 first"):
        close(desk, APRIL.month_after, "Skipping.")


def test_exceptions_to_the_controls_are_listed(desk):
    tier = {"currency": "USD", "approvers": 0, "daily_total": "500.00"}
    desk.configure(approval={"tiers": [tier]})
    desk.request("200.00")
    desk.provider.inject("fail_at_once")
    desk.work()
    for actor in (desk.cast.operator, desk.cast.approver):
        close_case(case_id=Case.objects.get().pk, actor=actor, resolution="not_owed")

    counted = {each.title: each.count for each in figures(MARCH).listings if each.count}
    assert counted == {"Adjustments": 1, "Cases closed by hand": 1, "Automatic approvals": 1}


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_finding_retracted_after_its_month_closed_is_reversed_in_the_open_one(desk, bring_report):
    refund, finding = found_made(desk)
    bring_report(MARCH)
    close(desk, MARCH, "No report shows one refund.")

    agree(desk, propose(desk, finding))
    bring_report(APRIL)

    assert (totals(MARCH), totals(APRIL)) == ([(100_00, 100_00, 0)], [(-100_00, -100_00, 0)])
    assert [each.why for each in figures(APRIL).differences] == [
        "A finding that it was made no longer stands."
    ]
    (listed,) = (each for each in figures(APRIL).listings if each.title == "Findings retracted")
    assert "try 1" in listed.first[0].text
    assert (desk.open_cases(), desk.at_provider(refund)) == (["unknown"], [])
