import csv
import io
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from reconciliation.reports.formats import entries, open_report
from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from refunds.providers.reports import Kind
from tests.reports import files
from tests.spreadsheets.workbooks import saved

AT = datetime(2026, 3, 2, 10, 15, tzinfo=UTC)
LATER = AT + timedelta(days=12)
KEY = "0123456789abcdef" * 2 + "-1"
SAMPLES = {
    "stripe": files.stripe(
        files.stripe_row(AT, "charge", id="ch_1"),
        files.stripe_row(AT, amount="1250.00", key=KEY),
        files.stripe_row(LATER, "refund_failure", amount="12.50", key=KEY),
    ),
    "adyen": files.adyen(
        files.adyen_row(AT, "Settled"),
        files.adyen_row(AT, amount="1250.00", key=KEY),
        files.adyen_row(LATER, "RefundedReversed", amount="12.5", key=KEY),
    ),
    "paypal": files.paypal(
        AT, LATER, files.paypal_row(AT, "T0006"), files.paypal_row(AT, amount=125000, key=KEY)
    ),
}


def read(content, provider, zone=UTC):
    data = content.encode() if isinstance(content, str) else content
    with open_report(
        lambda: io.BytesIO(data), provider=provider, zone=zone, merchant="ShopEU"
    ) as report:
        return [(entry.at, entry.movement) for entry in entries(report)]


def cells_of(text):
    return list(csv.reader(io.StringIO(text)))


@pytest.mark.parametrize(
    ("provider", "ids", "currency"),
    [
        ("stripe", ("re_1", "pi_1"), "USD"),
        ("adyen", ("RFND1", "PAYM1"), "EUR"),
        ("paypal", ("2BB", "1AA"), "USD"),
    ],
)
def test_a_refund_row_gives_the_ids_the_marker_and_the_customers_amount(provider, ids, currency):
    payment, (at, refund), *returns = read(SAMPLES[provider], provider)
    assert payment == (AT, None)
    assert (at, refund.kind, refund.marker) == (AT, Kind.REFUND, KEY)
    assert (refund.refund_id, refund.payment_id) == ids
    assert refund.money == Money(125000, currency)
    assert all((back.kind, back.money.minor) == (Kind.RETURN, 1250) for _, back in returns)


@pytest.mark.parametrize("provider", ["stripe", "adyen"])
def test_a_report_saved_by_a_european_spreadsheet_reads_the_same(provider):
    text = SAMPLES[provider].replace(",", ";").replace("1250.00", "1_250").replace(".", ",")
    text = re.sub(r"(\d{4})-(\d\d)-(\d\d) (\d\d:\d\d):00", r"\3/\2/\1 \4", text)
    text = "\ufeffMarch;;\r\n\r\n" + text.replace("1_250", "1.250").replace("\n", "\r\n")
    assert read(text, provider) == read(SAMPLES[provider], provider)


@pytest.mark.parametrize("provider", SAMPLES)
def test_a_report_saved_as_a_workbook_with_its_columns_reordered_reads_the_same(provider):
    def typed(cell):
        if re.fullmatch(r"\d{4}-.*:\d\d", cell):
            return datetime.fromisoformat(cell)
        return float(cell) if re.fullmatch(r"-?[\d.]+", cell) else cell or None

    book, file = Workbook(), io.BytesIO()
    for first, *rest in cells_of(SAMPLES[provider]):
        book.active.append([first, *map(typed, rest[::-1] if len(rest) > 6 else rest)])
    book.save(file)
    assert read(file.getvalue(), provider) == read(SAMPLES[provider], provider)


@pytest.mark.parametrize("provider", SAMPLES)
def test_a_file_cut_inside_any_row_is_refused_or_loses_nothing_of_that_row(provider):
    text = SAMPLES[provider]
    whole = read(text, provider)
    refused = 0
    start = text.index("\n", text.index(KEY)) + 2 if provider != "paypal" else text.index('"SB"')
    for length in range(start, len(text)):
        try:
            rows = read(text[:length], provider)
        except InvalidInput as refusal:
            refused += 1
            assert "cut off" in refusal.message
        else:
            # Nothing tells a cut before the last cell from a row that has no marker.
            assert rows == whole or text[length:] == f"{KEY}\n"
    assert refused > 50


@pytest.mark.parametrize(
    ("provider", "content", "message"),
    [
        ("stripe", SAMPLES["adyen"], "is the Adyen settlement details report"),
        ("adyen", SAMPLES["paypal"], "is the PayPal settlement report"),
        ("paypal", SAMPLES["stripe"], "is the Stripe balance report"),
        ("fragment", SAMPLES["stripe"], "no report of the provider fragment"),
        ("stripe", SAMPLES["stripe"].replace("source_id", "x"), "lacks these columns: source_id"),
        ("stripe", SAMPLES["stripe"].replace("12.50", "12.505"), "Line 4: .* more decimals"),
        ("stripe", files.stripe(files.stripe_row(AT)).replace("2026-03-02", "2/3/26"), "could be"),
        ("adyen", SAMPLES["adyen"].replace("RFND1", "8.53562E+15"), "Line 3: A spreadsheet"),
        ("adyen", SAMPLES["adyen"].replace("ShopEU", "ShopUS"), "merchant account 'ShopUS'"),
        ("adyen", SAMPLES["adyen"].replace("CET", "IST"), "time zone 'IST'"),
        ("paypal", SAMPLES["paypal"].replace('"SC",2', '"SC",3'), "counts 3 rows and holds 2"),
        ("paypal", SAMPLES["paypal"].replace("125000", "1250.00"), "Line 6: .* digits alone"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_the_cause(provider, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(content, provider)


def test_a_time_without_a_zone_is_in_the_desks_zone():
    text = files.stripe(files.stripe_row(AT)).replace("created_utc", "created")
    [(at, _)] = read(text, "stripe", ZoneInfo("Europe/Berlin"))
    assert at == AT - timedelta(hours=1)


def test_a_refund_that_has_not_cleared_is_not_taken_for_a_failure():
    [(_, row)] = read(files.adyen(files.adyen_row(AT, "RefundNotCleared")), "adyen")
    assert row.kind == Kind.NOT_CLEARED


def test_paypals_activity_download_names_a_row_as_its_settlement_report_does():
    activity = (
        '\ufeff"Date","Time","TimeZone","Type","Status","Currency","Gross","Transaction ID",'
        '"Reference Txn ID","Custom Number"\n'
        f'"03/02/2026","02:15:00","PST","Payment Refund","Completed","USD","-1,250.00","2BB","1AA",'
        f'"{KEY}"\n"03/22/2026","09:00:00","PDT","Payment","Completed","USD","5.00","3CC","",""\n'
    )
    at, row = read(activity, "paypal")[0]
    _, settled = read(SAMPLES["paypal"], "paypal")[1]
    assert (at, row.identity, row.money, row.marker) == (AT, settled.identity, settled.money, KEY)


def test_no_hidden_row_of_a_report_is_left_out():
    text = files.stripe(files.stripe_row(AT), files.stripe_row(AT, id="re_2"))
    book = Workbook()
    for cells in cells_of(text):
        book.active.append(cells)
    book.active.row_dimensions[2].hidden = True
    assert read(saved(book).getvalue(), "stripe") == read(text, "stripe")

    book.copy_worksheet(book.active).sheet_state = "hidden"
    with pytest.raises(InvalidInput, match="hidden sheet 'Sheet Copy' holds rows"):
        read(saved(book).getvalue(), "stripe")
