import io
from dataclasses import replace
from datetime import timedelta

import orjson
import pytest
from django.core.management import CommandError, call_command

from reconciliation import tasks
from reconciliation.models import Report, ReportRow
from reconciliation.reports import fetching
from refunds.models import Case
from refunds.providers.adyen import downloads
from tests.support import inbound

WITH_REPORTS = pytest.mark.parametrize("provider_name", ["stripe", "adyen", "paypal"])


def run_job():
    for name in fetching.accounts_due():
        tasks.fetch_due(name)


def next_day(desk, *, announced=True):
    day = desk.clock.now().date()
    inbound.deliver(desk)
    desk.clock.advance(days=1)
    if desk.provider.name == "adyen":
        hook = desk.provider.close_batch(day)
        inbound.deliver(desk, [hook] if announced else [])
    run_job()


def command(*arguments):
    output = io.StringIO()
    call_command("fetch_reports", *arguments, stdout=output)
    return output.getvalue()


@WITH_REPORTS
def test_a_movement_that_is_fetched_and_uploaded_counts_once(desk, load):
    desk.provider.convert("USD", to="EUR", rate="0.86")
    refund = desk.sent("60.00")
    assert fetching.accounts_due() == []
    next_day(desk)
    row = ReportRow.objects.get()
    assert (row.provider_id, row.outcome) == (refund.provider_refund_id, "matched")
    assert (row.amount_minor, row.settled_minor, row.settled_currency) == (6000, 5160, "EUR")
    assert fetching.accounts_due() == []

    assert load().new_rows == 0
    assert ReportRow.objects.count() == 1
    assert desk.open_cases() == []


@WITH_REPORTS
def test_a_key_without_the_permission_gets_one_notice_and_sending_goes_on(desk):
    desk.provider.hide_reports()
    for _ in range(3):
        assert len(desk.at_provider(desk.sent())) == 1
        next_day(desk)
    case = Case.objects.get()
    assert (case.kind, case.is_open) == ("report_fetch", True)
    with pytest.raises(CommandError, match="may not read settlement data"):
        command(desk.account)

    desk.provider.hide_reports(False)
    command(desk.account)
    assert ReportRow.objects.filter(outcome="matched").count() == 3
    assert desk.open_cases() == []


def test_a_stripe_payout_reaches_a_row_that_was_fetched_before_it(desk):
    desk.sent()
    desk.clock.advance(hours=2)
    assert "1 matched" in command(desk.account)
    assert ReportRow.objects.get().payout == ""
    next_day(desk)
    assert ReportRow.objects.order_by("pk").last().payout.startswith("po_")


def test_an_idle_stripe_account_takes_under_3000_reads_a_month_with_its_fetches(desk):
    for _ in range(48):
        inbound.listen(desk, hours=1)
        run_job()
    assert desk.provider.call_count("report") == 4
    assert desk.provider.call_count() * 31 / 2 < 3000


def test_the_daily_fetch_can_be_turned_off(desk):
    desk.configure_account(fetch_reports=False)
    next_day(desk)
    assert desk.provider.call_count("report") == 0


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_paypal_is_read_in_parts_and_only_as_far_as_its_data_goes(desk):
    desk.provider.limit_search(lag_seconds=3 * 3600, most_rows=2)
    for _ in range(5):
        desk.sent()
        desk.clock.advance(hours=2)
    command(desk.account)
    assert ReportRow.objects.count() == 4
    assert Report.objects.latest("ends_at").ends_at <= desk.clock.now() - timedelta(hours=3)


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_a_pending_row_is_read_again_until_it_is_final(desk):
    refund = desk.sent(fault="stay_pending")
    next_day(desk)
    next_day(desk)
    desk.provider.settle(refund.provider_refund_id)
    next_day(desk)
    assert ReportRow.objects.filter(kind="refund", outcome="matched").count() == 1


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_adyen_batches_whose_announcement_was_lost_are_fetched(desk):
    for announced in (True, False, False):
        desk.sent()
        next_day(desk, announced=announced)
    assert ReportRow.objects.count() == Report.objects.count() == 3


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_the_unsigned_address_in_adyens_event_is_not_used(desk):
    desk.sent()
    other, hook = (
        desk.simulator.provider("adyen", "other"),
        desk.provider.close_batch(desk.clock.now().date()),
    )
    body = orjson.loads(hook.body)
    body["notificationItems"][0]["NotificationRequestItem"]["reason"] = other.account_config()[
        "base_url"
    ]
    inbound.deliver(desk, [replace(hook, body=orjson.dumps(body))])
    run_job()
    assert (ReportRow.objects.count(), other.call_count()) == (1, 0)


def test_adyens_address_follows_the_config():
    name, base_url = "settlement_detail_report_batch_7.csv", "https://checkout-test.adyen.com"
    assert downloads.address(name, base_url=base_url, merchant="A B", live=False) == (
        f"https://ca-test.adyen.com/reports/download/MerchantAccount/A%20B/{name}"
    )
    assert not downloads.is_settlement_report(f"../{name}")
