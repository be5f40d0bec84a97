"""A controller's month end, across fetching, costs, withdrawals, the close and the exports."""

import io
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pgtrigger
import pytest
from django.core.management import call_command
from django_q.models import OrmQ

from reconciliation import overview, tasks
from reconciliation.close.period import Period
from reconciliation.models import Report, ReportRow
from reconciliation.reports import fetching, importing
from reconciliation.reports.queries import uncovered_days
from reconciliation.verify.invariants import find_breaches
from refunds.api.replies import RefundReply
from refunds.models import JournalEntry, ProviderRefund
from refunds.queries.refunds import shown
from refunds.services.lookups import look_up_payment
from refunds.services.outside import accept
from tests.books.test_close import APRIL, MARCH, close, figures
from tests.books.test_costs import clearing
from tests.books.test_exports import table
from tests.books.test_general_ledger import bean_check, rows_of
from tests.reports import files
from tests.reports.test_fetching import next_day
from tests.support.inbound import deliver

DAY = timedelta(days=1)


def run(*arguments):
    call_command(*map(str, arguments), stdout=io.StringIO(), stderr=io.StringIO())


def withdraw(report):
    run("withdraw_report", report.pk, "--reason", "Wrong file")
    tasks.import_waiting()
    assert not list(find_breaches())


@pytest.fixture
def upload(desk, tmp_path):
    def upload(text):
        (path := tmp_path / "report.csv").write_text(text)
        return importing.import_report(account=desk.account, path=path, actor=None)

    return upload


@pytest.fixture
def posted(tmp_path_factory):
    """What each account gains from each of an export's files."""

    def posted(month, format, *options):
        folder, name = tmp_path_factory.mktemp("export"), f"{month.first_day:%Y-%m}"
        run("export_journal", folder / "j.csv", "--month", name, "--format", format, *options)
        sums = Counter()
        for row in (row for path in folder.iterdir() for row in rows_of(path)):
            if format == "xero":
                key, amount = (row["*AccountCode"], row["*Narration"].split()[1]), row["*Amount"]
            else:
                key = (row["Account Name"], row["Description"].split()[0])
                amount = row["Debits"] or f"-{row['Credits']}"
            sums[key] += Decimal(amount)
        left = {" ".join(key): str(amount) for key, amount in sums.items() if amount}
        return len(list(folder.iterdir())), left

    return posted


@pytest.mark.parametrize("provider_name", ["stripe", "adyen"])
def test_a_return_across_month_end_posts_in_the_settlement_currency(desk, posted, upload, tmp_path):
    desk.provider.convert("USD", to="EUR", rate="0.86")
    desk.provider.charge_for_refunds(50)
    refund, held = desk.sent("60.00"), f"{desk.account} clearing EUR"
    next_day(desk)
    desk.clock.set(APRIL.start + DAY)
    assert upload(desk.provider.settlement_report(MARCH.start, MARCH.end)).new_rows == 0
    close(desk, MARCH, "The account is new.")
    desk.provider.convert("USD", to="EUR", rate="0.85")
    desk.provider.fail(refund.provider_refund_id, reason="reversed")
    next_day(desk)

    march = {"Refunds EUR": "51.60", "Payment fees EUR": "0.50", held: "-52.10"}
    april = {"Refunds EUR": "-51.60", "Exchange differences EUR": "0.60", held: "51.00"}
    april |= {"Refunds USD": "60.00", "Refunds payable USD": "-60.00"}  # It is owed again.
    for format in (["xero"], ["quickbooks", "--summary"]):
        assert (posted(MARCH, *format), posted(APRIL, *format)) == ((1, march), (2, april))
    costs = overview.charts(Period(MARCH.first_day, APRIL.last_day))[-1].figures
    assert {each.label: str(each.money) for each in costs} == {
        "Fees": "€0.50",
        "Exchange loss or gain": "€0.60",
    }
    assert not list(find_breaches())

    for report in Report.objects.order_by("-pk"):
        withdraw(report)
    assert "EUR" not in clearing(desk)
    assert posted(MARCH, "xero") == (1, march)
    assert posted(APRIL, "xero")[1]["Refunds EUR"] == "-51.60"
    assert "Exchange differences EUR" not in posted(APRIL, "xero")[1]
    run("export_journal", tmp_path / "books", "--month", "2026-04", "--format", "beancount")
    assert bean_check(tmp_path / "books") == (0, "")


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_a_fee_that_paypal_converted_is_not_in_the_settled_amount(desk):
    desk.provider.convert("USD", to="EUR", rate="0.86")
    desk.provider.charge_for_refunds(50)
    desk.sent("60.00")
    next_day(desk)
    settlement = RefundReply(shown().get()).data["settlement"]
    assert [settlement[name] for name in ("amount", "fee", "currency")] == ["51.60", "0.43", "EUR"]
    assert clearing(desk) == {"EUR": -52_03}


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_the_days_between_two_batches_in_a_row_are_covered(desk):
    first = desk.clock.now().date()
    for _ in range(3):
        desk.sent()
        for _ in range(3):  # Two of the three batches are empty.
            next_day(desk)
    assert desk.open_cases() == []
    days = desk.account, first, first + 6 * DAY
    assert uncovered_days(*days) == []

    withdraw(Report.objects.order_by("pk")[1])
    assert uncovered_days(*days) == [first + n * DAY for n in range(1, 6)]
    run("fetch_reports", desk.account)
    assert len(uncovered_days(*days)) == 5
    run("fetch_reports", desk.account, "--since", first)
    assert uncovered_days(*days) == []


@pytest.mark.parametrize("provider_name", ["paypal"])
def test_a_month_does_not_tie_out_while_its_last_hours_are_not_fetched(desk):
    desk.provider.limit_search(lag_seconds=3 * 3600, most_rows=100)
    desk.clock.set(APRIL.start - timedelta(hours=1))
    desk.provider.add_outside_refund(desk.payment(), 7_00)
    desk.clock.advance(hours=2)
    run("fetch_reports", desk.account, "--since", MARCH.first_day)
    assert (ReportRow.objects.count(), figures(MARCH).uncovered_days) == (0, [MARCH.last_day])

    desk.clock.advance(hours=3)
    run("fetch_reports", desk.account)
    assert (ReportRow.objects.count(), figures(MARCH).uncovered_days) == (1, [])


def test_a_withdrawn_fetch_is_not_covered_by_the_ends_of_its_neighbours(desk):
    first = desk.clock.now().date()
    for _ in range(4):
        next_day(desk)
    days = desk.account, first, first + 3 * DAY
    assert uncovered_days(*days) == []
    withdraw(Report.objects.order_by("pk")[1])
    assert uncovered_days(*days) == [first + DAY, first + 2 * DAY]


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_credit_that_has_not_cleared_is_booked_by_its_batch_and_verified(desk, upload):
    refund = desk.sent("100.00", currency="EUR", payment=desk.payment("900", "EUR"))
    deliver(desk)
    known, now = ProviderRefund.objects.get(), desk.clock.now()
    merchant = desk.provider.account_config()["merchant_account"]

    def batch(type, number):
        ids = {"id": known.provider_id, "payment": known.payment.provider_id, "key": refund.key}
        row = files.adyen_row(now, type, merchant=merchant, **ids)
        return row.replace(",GBP,8.5,", ",,,").removesuffix("7") + str(number)

    upload(files.adyen(batch("Refunded", 9), batch("RefundNotCleared", 10)))
    assert (clearing(desk), list(find_breaches())) == ({}, [])
    credits = JournalEntry.objects.filter(kind="not_cleared")
    with pgtrigger.ignore():
        credits.update(amount_minor=1)
        found = [str(each) for each in find_breaches()]
        credits.update(amount_minor=100_00)
    assert any("uncleared credit" in each for each in found)

    upload(files.adyen(batch("Refunded", 11)))
    assert (clearing(desk), list(find_breaches())) == ({"EUR": -100_00}, [])


@pytest.mark.parametrize("provider_name", ["fragment"])
def test_an_account_with_its_own_ledger_closes_with_no_report_and_exports_nothing(desk, posted):
    desk.sent()
    desk.clock.set(APRIL.start + DAY)
    assert fetching.accounts_due() == []
    close(desk, MARCH)
    assert posted(MARCH, "xero") == (1, {})
    assert overview.charts(MARCH)[0].figures[0].count == 1


def outside_refund(desk, minor, currency="USD", **options):
    payment = desk.payment("900", currency)
    made = desk.provider.add_outside_refund(payment, minor, **options)
    look_up_payment(account=desk.account, payment_id=payment, options={})
    return ProviderRefund.objects.get(provider_id=made.id)


def test_the_overview_counts_opens_and_downloads_outside_refunds(desk, client):
    desk.sent()
    outside_refund(desk, 5_00, created_at=MARCH.start - DAY)
    made = {"$7.00": outside_refund(desk, 7_00), "€9.00": outside_refund(desk, 9_00, "EUR")}
    client.force_login(desk.cast.auditor)
    page = client.get(f"/overview/?first_day={MARCH.first_day}")
    found = [each for chart in page.context["charts"] for each in chart.figures if each.is_outside]
    assert len(found) == page.text.count('href="/outside-refunds/?') == 2
    for each in found:
        row = made[str(each.money)]
        assert client.get(f"/outside-refunds/?{each.query}").context["cl"].result_list == [row]
        saved = table(client.get(f"/overview/outside-refunds.csv?{each.query}"))
        assert [line["provider_refund_id"] for line in saved] == [row.provider_id]
    for path in ("/outside-refunds/", "/overview/outside-refunds.csv"):
        assert client.get(f"{path}?created_to=soon").status_code == 400


def test_accepting_an_older_outside_refund_has_its_fee_booked(desk, upload):
    desk.configure_account(mode="shared")
    desk.provider.charge_for_refunds(50)
    row = outside_refund(desk, 20_00, created_at=desk.clock.now() - 2 * DAY)
    run("sync", desk.account, "--since", MARCH.first_day)
    upload(desk.provider.settlement_report(MARCH.start, desk.clock.now() + DAY))
    assert clearing(desk) == {}
    accept(outside_id=row.pk, actor=desk.cast.operator, note="Not in the old books")
    assert ("review_reports",) in [each.args() for each in OrmQ.objects.all()]
    tasks.review_everything()
    assert clearing(desk) == {"USD": -20_50}
