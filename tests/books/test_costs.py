from datetime import date, timedelta

import pgtrigger
import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from reconciliation import overview
from reconciliation.close import closing
from reconciliation.close.period import Period
from reconciliation.exports import journal, payouts
from reconciliation.models import Report, ReportRow
from reconciliation.reports import importing, withdrawing
from reconciliation.sums import stored
from reconciliation.verify.invariants import find_breaches
from refunds.api.replies import RefundReply
from refunds.demo.fetched_month import close_fetched_month
from refunds.models import Account, JournalEntry, Refund
from refunds.queries import groups
from refunds.queries.refunds import shown
from tests.books.test_sums import refresh
from tests.support.inbound import deliver

MARCH = Period.month_of(date(2026, 3, 1))
APRIL = MARCH.month_after


def books(month=APRIL):
    """Closing balances. A debit balance is positive."""
    closing = {(each.ledger_account, each.closing) for each in journal.balances(month)}
    return {f"{name} {money.currency}": money.minor for name, money in closing if money.minor}


def clearing(desk, month=APRIL):
    held = books(month).items()
    return {name[-3:]: minor for name, minor in held if name.startswith(f"{desk.account} clearing")}


@pytest.fixture
def upload(desk, tmp_path):
    def upload(change=lambda text: text):
        refresh()  # So that `verify` afterwards finds any sum that the costs have left behind.
        deliver(desk)
        desk.clock.advance(seconds=5)
        path = tmp_path / "report.csv"
        path.write_text(change(desk.provider.settlement_report(MARCH.start, desk.clock.now())))
        return importing.import_report(account=desk.account, path=path, actor=None)

    return upload


@pytest.fixture
def refund(desk):
    desk.provider.convert("USD", to="EUR", rate="0.86")
    desk.provider.charge_for_refunds(50)
    return desk.sent("60.00")


@pytest.mark.parametrize(
    ("provider_name", "left", "fee", "back"),
    [("stripe", 5210, "EUR", 5100), ("adyen", 5210, "EUR", 5100), ("paypal", 5203, "USD", 5100)],
)
def test_clearing_holds_what_left_the_provider(desk, refund, upload, left, fee, back):
    upload()
    upload()
    assert clearing(desk) == {"EUR": -left}
    assert books()[f"Payment fees {fee}"] == 50

    desk.clock.advance(days=1)
    desk.provider.convert("USD", to="EUR", rate="0.85")
    desk.provider.fail(refund.provider_refund_id, reason="reversed")
    upload()
    assert clearing(desk) == {"EUR": back - left}


def test_the_overview_counts_costs_on_the_day_of_the_request(desk, refund, upload):
    def costs():
        day = Period(*[refund.created_at.date()] * 2)
        return {each.label: str(each.money) for each in overview.charts(day)[-1].figures}

    desk.clock.advance(days=1)
    upload()
    assert costs() == {"Fees": "€0.50", "Converted refunds": "€51.60"}
    desk.provider.convert("USD", to="EUR", rate="0.85")
    desk.provider.fail(refund.provider_refund_id, reason="reversed")
    upload()
    assert costs() == {"Fees": "€0.50", "Exchange loss or gain": "€0.60"}
    assert list(groups.narrowed(Refund.objects.all(), {"cost": "exchange"})) == [refund]
    assert not groups.narrowed(Refund.objects.all(), {"cost": "converted"})


def test_a_correction_and_its_withdrawal_leave_a_closed_month_as_it_was(desk, refund, upload):
    first = upload()
    desk.clock.set(APRIL.start + timedelta(days=2))
    account, operator = Account.objects.get(), desk.cast.operator
    closing.close_month(account=account, month=MARCH, actor=operator, note="One day's report")
    march = books(MARCH)

    second = upload(lambda text: text.replace("-51.60,0.50,-52.10", "-51.70,0.60,-52.30"))
    assert (clearing(desk), books()["Payment fees EUR"]) == ({"EUR": -5230}, 60)
    for report, held in ((second, {"EUR": -5210}), (first, {"USD": -6000})):
        withdrawing.withdraw_report(report_id=report.pk, actor=operator, reason="Wrong file")
        importing.finish(desk.account)
        assert clearing(desk) == held
    assert books(MARCH) == march


def test_verify_finds_a_fee_that_the_reports_do_not_give(desk, refund, upload):
    upload()
    fees = JournalEntry.objects.filter(kind="fee")
    with pgtrigger.ignore():
        fees.update(amount_minor=51)
        found = [str(each) for each in find_breaches()]
        fees.update(amount_minor=50)
    assert any("fees or exchange" in each for each in found)


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_the_api_and_the_payouts_show_the_settlement(desk, refund, upload):
    assert RefundReply(shown().get()).data["settlement"] is None
    upload()
    (payout,) = payouts.payouts(MARCH)
    assert (payout.refunds, str(payout.deducted)) == (1, "€52.10")
    assert [row[4] for row in payouts.rows(MARCH, payout=payout.name)] == [refund.reference]
    assert RefundReply(shown().get()).data["settlement"] == {
        "amount": "51.60",
        "currency": "EUR",
        "fee": "0.50",
        "exchange_rate": "0.86",
        "payout": payout.name,
    }


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_summed_payouts_follow_a_correction_and_a_withdrawal(desk, refund, upload):
    def deducted():
        at_once = [str(each.deducted) for each in payouts.payouts(MARCH)]
        refresh()
        assert [str(each.deducted) for each in payouts.payouts(MARCH)] == at_once
        return at_once

    first = upload()
    assert deducted() == ["€52.10"]
    second = upload(lambda text: text.replace("52.10", "52.30"))
    assert deducted() == ["€52.30"]
    for report, left in ((second, ["€52.10"]), (first, [])):
        withdrawing.withdraw_report(report_id=report.pk, actor=None, reason="A draft")
        importing.finish(desk.account)
        assert deducted() == left


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_payout_is_whole_and_brings_in_no_namesake_of_another_account(desk, refund, upload):
    upload()
    desk.add_account("other", desk.simulator.provider("adyen", "other"))
    row = ReportRow.objects.values().get() | {"id": None, "provider_refund_id": None}
    with transaction.atomic():
        for account in (desk.account, "other"):
            later = {"account_id": account, "identity": "later", "happened_at": APRIL.start}
            ReportRow.objects.create(**row | later)
        (payout,) = payouts.payouts(MARCH)
        assert (payout.refunds, payout.last_day) == (2, APRIL.first_day)
        assert [each[0] for each in payouts.rows(MARCH)] == [desk.account] * 2
        transaction.set_rollback(True)


def test_the_demo_closes_a_month_to_the_cent_with_no_upload(desk):
    may = APRIL.month_after
    close_fetched_month(
        account=desk.account,
        provider=desk.provider,
        cast=desk.cast,
        clock=desk.clock,
        present=may.start + timedelta(days=1),
    )

    close = closing.close_of(Account.objects.get(), APRIL)
    assert close.note == ""
    assert closing.figures_of(close.account, APRIL).ties_out
    assert all(
        name.startswith("Fetched") for name in Report.objects.values_list("file_name", flat=True)
    )
    assert books(APRIL) == {
        "Refunds USD": 269_99,
        "Refunds EUR": 42_50,
        "Payment fees EUR": 4 * 25,
        "Exchange differences USD": -269_99,
        "Exchange differences EUR": 51_60 + 114_55 + 72_00,
        "stripe clearing EUR": -(51_60 + 42_50 + 114_55 + 72_00 + 4 * 25),
    }
    # 70.40 came back, and went out again with a new fee.
    assert clearing(desk, may) == {"EUR": -281_65 + 70_40 - 70_65}
    assert desk.open_cases() == []


def test_summed_payouts_read_no_row_of_a_summed_day(desk, refund, upload):
    upload()
    refresh()
    with CaptureQueriesContext(connection) as queries:
        assert stored.read(stored.PAYOUTS, Period(*[desk.clock.now().date()] * 2))
    assert not [each for each in queries if "reportrow" in each["sql"]]
