"""Files as people download them. Their shapes follow public files, and their data is invented."""

import io
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

import pytest

from reconciliation.reports.formats import entries, open_report
from refunds.domain.errors import InvalidInput
from refunds.providers.paypal.report_words import LANGUAGES
from refunds.services.batches.rows import LAYOUT, intent_of
from refunds.spreadsheets.reading import open_table

SAMPLES = Path(__file__).parent / "samples"
EARLY_MARCH = (datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 12, tzinfo=UTC))
# The end of the id and of the payment, amount, kind, day in UTC, fee, settled.
RIGHT = {
    "01": [
        "1R 1P 2000USD refund 03-16 0USD 2000USD",
        "2R 2P 3550USD pending 03-16 0USD -",
        "3R 3P 1299USD failed 03-16 0USD -",
    ],
    "02": [
        "01 01 2500EUR refund 03-16 - 2500EUR",
        "02 02 4050EUR refund 03-17 - 4050EUR",
        "03 03 6000EUR refund 03-17 10EUR 6010EUR",
    ],
    "03": ["1R 1P 3000GBP refund 03-04 0GBP 3000GBP", "2R 2P 4550GBP refund 03-11 0GBP 4550GBP"],
    "04": [
        "1R 1P 10000USD refund 03-17 -290USD 9710USD",
        "2R 2P 1550USD refund 03-17 0USD 1550USD",
    ],
    "05": ["1R 1P 5000EUR refund 05-17 0EUR 5000EUR", "2R 2P 2490EUR refund 05-20 0EUR 2490EUR"],
    "06a": [
        "1R 1P 125000EUR refund 03-05 -3113EUR 121887EUR",
        "2R 2P 1990EUR pending 03-09 0EUR -",
        "3R 3P 4200EUR pending 03-13 0EUR -",
        "2R 2P 1990EUR refund 03-17 0EUR 1990EUR",
        "4R 4P 850EUR credit 03-18 0EUR -850EUR",
    ],
    "06b": [
        "5R 5P 110000EUR refund 04-14 0EUR 110000EUR",
        "6R 6P 1575EUR refund 04-21 0EUR 1575EUR",
    ],
    "07a": [
        "1R 1P 120000USD refund 03-06 0USD 120000USD",
        "2R 2P 2240USD refund 03-20 -65USD 2175USD",
    ],
    "07b": ["4R 4P 6400EUR refund 04-08 0EUR 6400EUR"],
    "09a": [
        "91 91 2500USD refund 03-03 0USD 2500USD",
        "92 92 4000USD refund 03-04 0USD 4000USD",
        "92 92 4000USD return 03-09 0USD -4000USD",
    ],
    "10a": [
        "03 - 7500USD refund 03-05 0USD 7500USD",
        "02 - 5000EUR refund 03-04 0USD 5425USD",
        "01 - 2000USD refund 03-03 0USD 2000USD",
    ],
}


def read(number, *change, period=None):
    [path] = SAMPLES.glob(f"{number}-*")
    text = path.read_text(encoding="utf-8")
    return read_text(text.replace(*change or ("", "")), path.name.split("-")[1], period)


def read_text(text, provider, period=None):
    with open_report(
        lambda: io.BytesIO(text.encode()), provider=provider, zone=UTC, stated_period=period
    ) as report:
        return [entry for entry in entries(report) if entry.movement]


def shown(entry):
    row = entry.movement
    amount, fee, settled = (
        f"{money.minor}{money.currency}" if money else "-"
        for money in (row.money, row.fee, row.settled)
    )
    ids = f"{row.refund_id[-2:]} {row.payment_id[-2:] or '-'}"
    return f"{ids} {amount} {row.kind} {entry.at.astimezone(UTC):%m-%d} {fee} {settled}"


@pytest.mark.parametrize("number", RIGHT)
def test_each_sample_gives_its_refunds(number):
    period = EARLY_MARCH if number == "03" else None
    assert list(map(shown, read(number, period=period))) == RIGHT[number]


@pytest.mark.parametrize(
    ("number", "message"),
    [
        ("03", "could be 2 March or 3 February.*--days"),
        ("08", "payment accounting report.*Download the Settlement details"),
        ("09b", r"lacks these columns: source_id\.$"),
        ("10b", "export of refunds.*Download the report Balance change"),
    ],
)
def test_a_refusal_says_what_to_do(number, message):
    with pytest.raises(InvalidInput, match=message):
        read(number)


def test_a_total_below_a_batch_is_named():
    with (SAMPLES / "11-batch-with-total.csv").open("rb") as file, open_table(file, LAYOUT) as rows:
        *_, last = rows
    with pytest.raises(InvalidInput, match=r"Line 5: It looks like a total.*Remove"):
        intent_of(last)


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_activity_download_reads_the_same_in_each_language(language):
    lines = (
        "Date;Time;TimeZone;Type;Status;Currency;Gross;Fee;Transaction ID;Reference Txn ID",
        "4-3-2026;00:30:00;CEST;Payment Refund;Completed;EUR;-1.250;0;1R;1P",
    )
    words = LANGUAGES[language]
    text = "".join(";".join(words.get(w, [w])[0] for w in s.split(";")) + "\n" for s in lines)
    [entry] = read_text(text, "paypal")
    assert read_text(unicodedata.normalize("NFD", text), "paypal")[0].movement.kind == "refund"
    assert shown(entry) == "1R 1P 125000EUR refund 03-03 0EUR 125000EUR"


@pytest.mark.parametrize(
    ("number", "old", "new", "kind"),
    [
        ("05", "Payment Refund", "Terugbetaling", "refund"),
        ("05", "Payment Refund", "Zwrot płatności", "unclear"),
        ("05", "Payment Refund", "Payment given back", "unclear"),
        ("04", "T1107", "T1100", "unclear"),
        ("02", "Refunded,", "Reimbursed,", "unclear"),
        ("09a", ",refund,", ",repayment,", "unclear"),
        ("10a", "pyr_", "ch_", "unclear"),
    ],
)
def test_a_row_that_may_be_a_refund_is_never_dropped(number, old, new, kind):
    rows = [entry.movement for entry in read(number, old, new)]
    assert (len(rows), rows[0].kind) == (len(RIGHT[number]), kind)
    assert not rows[0].refund_id.startswith("ch_")


@pytest.mark.parametrize("category", ["partial_capture_reversal", "transfer_reversal"])
def test_a_release_or_a_connect_reversal_is_no_refund(category):
    assert [row.movement.kind for row in read("09a", ",refund,", f",{category},")] == ["return"]


def test_a_conversion_belongs_to_its_refund():
    when = "2026/03/17 10:02:41 -0700"
    sides = "".join(
        f'"SB","C{side[:2]}","","4RF00000AA000001R","TXN","T0200",{when},{when},{side},"",,"",""\n'
        for side in ("CR,9710,USD", "DR,8933,EUR")
    )
    text = next(SAMPLES.glob("04-*")).read_text().replace('"SC",4', '"SC",6')
    first, second = read_text(text.replace('"SF"', f'{sides}"SF"'), "paypal")
    assert shown(first) == "1R 1P 10000USD refund 03-17 -290USD 8933EUR"
    assert shown(second) == RIGHT["04"][1]
