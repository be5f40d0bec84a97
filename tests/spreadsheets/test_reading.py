import csv
import io
import zipfile
from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

from refunds.spreadsheets.reading import Layout, Limits, TableError, open_table

LAYOUT = Layout(["reference", "amount"], ["on_behalf_of"], {"ref": "reference"})
CLEAN = [("a-1", "12.50"), ("é-2", "7")]


def read(content, **limits):
    file = io.BytesIO(content.encode() if isinstance(content, str) else content)
    with open_table(file, LAYOUT, limits=Limits(**limits)) as table:
        return [(row.identifier("reference"), row["amount"]) for row in table]


def workbook(*sheets, number_format=None):
    book = Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        if number_format:
            sheet["A2"].number_format = number_format
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        "reference,amount\na-1,12.50\né-2,7",
        "\ufeffreference;amount\r\na-1;12.50\r\né-2;7\r\n",
        "reference\tamount\ra-1\t12.50\ré-2\t7\r",
        "sep=:\nreference:amount\na-1:12.50\né-2:7\n",
        ' AMOUNT , Note, Ref \n12.50, "x, y", a-1\u00a0\n7,,é-2\n',
        '"March" refunds; final\nAmount\n\nreference,amount\n,\na-1,12.50\n\né-2,7\n , \n',
        "reference,amount,,\na-1,12.50,,checked\né-2,7,,,,\n",
        'reference,amount\n"=""a-1""",12.50\nreference,amount\né-2,7\n',
        workbook([["Notes"]], [["Title"], [], ["Amount", "Ref"], ["12.50", "a-1"], [], [7, "é-2"]]),
    ],
    ids=lambda content: "xlsx" if isinstance(content, bytes) else None,
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(content):
    assert read(content) == CLEAN


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header"),
        ("Title\nreference;sum\na;1\n", "Line 2: The header lacks these columns: amount"),
        ("reference,amount,Amount\n", "Line 1: More than one column is the amount"),
        ("reference,amount\na,1\nb,12,50\n", "Line 3: .* If 12,50 is one value"),
        ("reference,amount,note\nb,1,250.00,\n", "Line 2: .* If 1,250.00 is one value"),
        ("reference,amount,\nb,12,50\n", "Line 2: .* If 12,50 is one value"),
        ("reference;amount\nb;c;1\n", "Line 2: It has 3 cells"),
        ('reference,amount\n"a\nb",1\n"c,2\nd,3\n', "Line 4: A quote opens"),
        ('reference,amount\n"a"b,1\n', "Line 2: A quoted cell goes on"),
        ("reference,amount\n1.23E+15,1\n", "Line 2: A spreadsheet turned the reference"),
        ("reference;amount\n8,53562E+15;1\n", "Line 2: A spreadsheet turned the reference"),
        ("reference,amount\n#N/A,1\n", "Line 2: .* a spreadsheet's error"),
        ("reference,amount\na,1\né,2\n".encode("cp1252"), 'Line 3: .* "CSV UTF-8"'),
        ("reference,amount\n".encode("utf-16"), 'Line 1: .* "CSV UTF-8"'),
        (b"\xd0\xcf\x11\xe0", r"\.xls workbook"),
        ("reference,amount\n" + "a" * 10_001 + ",1\n", "Line 2: .* longer than 10,000"),
        ("ref,amount\n" + '"\n",' * 60_000, "Line 2: It is longer than"),
        ("a" * 300_000, "Line 1: It is longer than"),
        ("reference,amount" + ",x" * 500, "more than 500 columns"),
        (workbook([["ref", "amount"], [8535620000000001, 1]]), "Line 2: A spreadsheet turned"),
        (workbook([["ref", "amount"]], [["ref", "amount"]]), "both hold such a table"),
        (workbook([["ref", "amount"]])[:-200], "damaged or cut off"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_a_refusal_names_the_cause_and_the_line(content, message):
    with pytest.raises(TableError, match=message):
        read(content)


def test_a_workbooks_values_arrive_as_they_are_shown_and_unrounded():
    rows = [["ref", "amount"], [42, 19.99], [date(2026, 3, 2), 0.125], [1e14, 1e-7]]
    assert read(workbook(rows, number_format="00000")) == [
        ("00042", "19.99"),
        ("2026-03-02", "0.125"),
        ("100000000000000", "0.0000001"),
    ]


def test_limits_on_rows_and_size():
    content = "reference,amount\n" + "a,1\n" * 3
    assert len(read(content, rows=3)) == 3
    with pytest.raises(TableError, match="more than 2 rows"):
        read(content, rows=2)
    with pytest.raises(TableError, match="larger than"):
        read(content, bytes=10)


def test_a_workbook_that_unpacks_out_of_all_proportion_is_refused():
    file = io.BytesIO(workbook([["ref", "amount"]]))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet9.xml", " " * 5_000_000)
    with pytest.raises(TableError, match="too large once unpacked"):
        read(file.getvalue())


@pytest.mark.parametrize(
    ("last", "cut"), [("b,17.25\n", False), ("b,17.25", False), ("b,17.2", True), ("b", True)]
)
def test_a_last_row_that_ends_as_no_other_looks_cut_off(last, cut):
    with open_table(io.BytesIO(f"ref,amount\na,1.50\n{last}".encode()), LAYOUT) as table:
        assert [row.looks_cut_off for row in table] == [False, cut]


cells = st.text('ab1é,;|"\t\n ', max_size=6).map(lambda text: f"x{text}x")


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(cells, cells, cells), max_size=4),
    st.sampled_from(",;\t|"),
    st.permutations(range(3)),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_separator_order_and_quoting_gives_the_same_rows(rows, separator, order, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerow(["Refunds, March"])
    writer.writerows([row[i] for i in order] for row in [("Reference", "Amount", "x"), *rows])
    assert read(text.getvalue()) == [row[:2] for row in rows]
