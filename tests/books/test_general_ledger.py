import csv
import dataclasses
import io
import subprocess
import sys
import zipfile
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction

from reconciliation.admin import journal_export
from reconciliation.general_ledger import layouts
from reconciliation.general_ledger.exporting import FORMATS
from reconciliation.models import JournalExport
from reconciliation.reports.importing import import_report
from refunds.models import JournalEntry
from refunds.services.lookups import look_up
from tests.books.test_exports import content

CODES = {"Refunds": "4900", "Refunds payable": "2300"}


@pytest.fixture
def export(tmp_path):
    def export(name, *options, month="2026-03"):
        errors = io.StringIO()
        arguments = (tmp_path / name, "--month", month, "--format", *options)
        call_command("export_journal", *arguments, stdout=io.StringIO(), stderr=errors)
        return errors.getvalue()

    return export


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8").removeprefix("\ufeff"))))


def bean_check(path):
    program = Path(sys.executable).with_name("bean-check")
    done = subprocess.run([program, "--no-cache", path], capture_output=True, text=True, timeout=60)
    return done.returncode, done.stdout + done.stderr


def in_currency(desk, amount, currency):
    return desk.sent(amount, currency=currency, payment=desk.payment("900", currency))


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        (
            "xero",
            "*Narration,*Date,Description,*AccountCode,*TaxRate,*Amount\n"
            "{n} USD {memo},{day:%d} Mar 2026,{memo},4900,No VAT,19.50\n"
            "{n} USD {memo},{day:%d} Mar 2026,{memo},1210,No VAT,-19.50\n",
        ),
        (
            "quickbooks",
            "Journal No.,Journal Date,Account Name,Description,Debits,Credits\n"
            "{n},03/{day:%d}/2026,Refunds,USD {memo},19.50,\n"
            "{n},03/{day:%d}/2026,1210 Stripe,USD {memo},,19.50\n",
        ),
        (
            "netsuite",
            "External ID,Date,Subsidiary,Currency,Account,Debit,Credit,Memo\n"
            "{n},03/{day:%d}/2026,Shop,USD,4900,19.50,,{memo}\n"
            "{n},03/{day:%d}/2026,Shop,USD,1210 Stripe,,19.50,{memo}\n",
        ),
    ],
)
def test_a_day_in_each_packages_columns(desk, export, tmp_path, format, expected):
    settings = {"account_codes": CODES, "xero_tax_rate": "No VAT", "netsuite_subsidiary": "Shop"}
    desk.configure(journal_export=settings)
    desk.configure_account(clearing_account="1210 Stripe")
    desk.sent("12.50")
    day = desk.sent("7.00").created_at.date()
    assert export("day.csv", format, "--summary") == ""
    text = (tmp_path / "day.csv").read_text("utf-8")
    number, memo = text.splitlines()[1][:20], f"Refunds of {day} ({desk.account})"
    assert text == expected.format(n=number, day=day, memo=memo)


def test_files_keep_to_the_limit_and_to_one_currency_and_split_no_journal(desk, export, tmp_path):
    desk.sent("1.00")
    in_currency(desk, "500", "JPY")
    entry = JournalEntry.objects.filter(currency="USD", kind="debt").values().get()
    entry.pop("id")
    with transaction.atomic():  # The copies follow no refund, so they must not stay.
        JournalEntry.objects.bulk_create(JournalEntry(**entry) for _ in range(300))
        warned = export("x.csv", "xero")
        transaction.set_rollback(True)
    assert "JPY, USD" in warned and "Xero needs account codes" in warned
    files = {path.name: rows_of(path) for path in tmp_path.glob("x*.csv")}
    sizes = {name: len(rows) for name, rows in files.items()}
    assert sizes == {"x.csv": 4, "x-2-USD.csv": 298, "x-3-USD.csv": 298, "x-4-USD.csv": 8}
    for rows in files.values():
        sums = Counter()
        for row in rows:
            sums[row["*Narration"]] += Decimal(row["*Amount"])
        assert len(sums) == len(rows) / 2 and not any(sums.values())


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_an_amount_that_would_be_rounded_exports_nothing(desk, export, tmp_path):
    in_currency(desk, "1.235", "KWD")
    with pytest.raises(CommandError, match="never rounds"):
        export("n.csv", "netsuite")
    assert not list(tmp_path.glob("n*")) and not JournalExport.objects.exists()


def test_the_command_warns_of_an_earlier_export_and_overwrites_nothing(desk, export):
    desk.sent()
    assert export("a.csv", "csv") == export("b.csv", "csv", month="2026-04") == ""
    assert "Already exported: 2026-03-01 to 2026-03-31" in export("c.csv", "netsuite")
    with pytest.raises(CommandError, match="exists already"):
        export("a.csv", "csv")
    with pytest.raises(CommandError, match="YYYY-MM"):
        export("d.csv", "csv", month="2026-13")


def test_the_page_warns_before_each_repeat(desk, client, monkeypatch):
    monkeypatch.setitem(layouts.LAYOUTS, "csv", dataclasses.replace(layouts.CSV, most_lines=3))
    desk.sent()
    client.force_login(desk.cast.operator)
    asked = {"format": "csv"}
    first = content(client.post("/journal/export/", asked))
    assert len(zipfile.ZipFile(io.BytesIO(first)).namelist()) == 2
    asked = {"format": "beancount", "account": desk.account}
    warned = client.post("/journal/export/", asked)
    assert "Already exported" in warned.text and JournalExport.objects.count() == 1
    asked["seen"] = warned.context["seen"]
    assert b" balance " in content(client.post("/journal/export/", asked))
    assert "Already exported" in client.post("/journal/export/", asked).text


def files_in(download):
    if not zipfile.is_zipfile(io.BytesIO(download)):
        return [download]
    archive = zipfile.ZipFile(io.BytesIO(download))
    return [archive.read(name) for name in archive.namelist()]


def press_export(client, name):
    reply = client.post("/journal/export/", {"format": name})
    if reply.streaming:
        return reply
    return client.post("/journal/export/", {"format": name, "seen": reply.context["seen"]})


@pytest.mark.parametrize("name", FORMATS)
def test_a_large_export_streams_the_same_files_and_counts_once_read(
    desk, client, monkeypatch, name
):
    desk.sent(), in_currency(desk, "500", "JPY")
    client.force_login(desk.cast.operator)
    whole = files_in(content(press_export(client, name)))
    monkeypatch.setattr(journal_export, "STREAMED_FROM", 1)
    reply = press_export(client, name)
    assert JournalExport.objects.count() == 1
    assert files_in(content(reply)) == whole
    assert list(JournalExport.objects.values_list("entries", flat=True)) == [4, 4]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("name", ["beancount", "netsuite"])
def test_a_download_that_breaks_off_is_no_export(desk, client, monkeypatch, name):
    monkeypatch.setattr(journal_export, "STREAMED_FROM", 1)
    desk.sent()
    client.force_login(desk.cast.operator)
    reply = press_export(client, name)
    assert next(iter(reply.streaming_content)) and connection.in_atomic_block
    reply.close()
    assert not connection.in_atomic_block and not JournalExport.objects.exists()


@pytest.mark.parametrize("provider_name", ["adyen"])
def test_a_large_export_is_refused_before_it_begins(desk, client, monkeypatch):
    monkeypatch.setattr(journal_export, "STREAMED_FROM", 0)
    in_currency(desk, "1.235", "KWD")
    client.force_login(desk.cast.operator)
    assert "never rounds" in press_export(client, "netsuite").text


def test_bean_check_accepts_the_export_and_would_miss_no_cent(desk, export, tmp_path):
    desk.configure_account(refunds_account='退款 "net"', payable_account="owed_to: customers")
    back = desk.sent("12.50")
    in_currency(desk, "500", "JPY")
    desk.clock.advance(days=31)
    desk.provider.fail(back.provider_refund_id)
    look_up(refund_id=back.pk, actor=desk.cast.operator)
    desk.sent("3.00", reference='say "no" \\')
    for name, *options in (["days", "--summary"], ["detail"]):
        export(name, "beancount", *options, month="2026-04")
        assert bean_check(tmp_path / name) == (0, "")
    text = (tmp_path / "detail").read_text("utf-8")
    assert [line for line in text.splitlines() if " balance " in line] == [
        "2026-05-01 balance Assets:Clearing:Stripe-clearing -500 ~ 0 JPY",
        "2026-05-01 balance Assets:Clearing:Stripe-clearing -3.00 ~ 0 USD",
    ]
    (tmp_path / "off").write_text(text.replace("3.00 USD", "3.01 USD"), "utf-8")
    assert "Balance failed" in bean_check(tmp_path / "off")[1]


def test_a_converted_refund_with_a_fee_leaves_clearing_with_what_the_provider_took(
    desk, client, export, tmp_path
):
    desk.provider.convert("USD", to="EUR", rate="0.86")
    desk.provider.charge_for_refunds(50)
    refund, report = desk.sent("60.00"), tmp_path / "report.csv"
    desk.clock.advance(seconds=5)
    report.write_text(desk.provider.settlement_report(refund.created_at, desk.clock.now()))
    import_report(account=desk.account, path=report, actor=None)

    export("books", "beancount")
    assert bean_check(tmp_path / "books") == (0, "")
    text = (tmp_path / "books").read_text("utf-8")
    assert "clearing -52.10 ~ 0 EUR" in text and "clearing 0.00 ~ 0 USD" in text
    export("x.csv", "xero", "--summary")
    assert {row["*AccountCode"]: row["*Amount"] for row in rows_of(tmp_path / "x.csv")} == {
        "Refunds": "51.60",
        "Payment fees": "0.50",
        "stripe clearing": "-52.10",
    }
    client.force_login(desk.cast.auditor)
    costs = client.get("/overview/").context["charts"][-1].figures
    assert sorted(str(each.money) for each in costs) == ["€0.50", "€51.60"]
    for each in costs:
        assert client.get(f"/refunds/?{each.query}").context["cl"].result_list == [refund]
