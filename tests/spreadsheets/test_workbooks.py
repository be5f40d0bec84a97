from datetime import date

import pytest
from openpyxl import Workbook
from openpyxl.utils.datetime import MAC_EPOCH

from refunds.spreadsheets.reading import Layout, TableError, open_table
from tests.spreadsheets.workbooks import row, saved, with_rows

LAYOUT = Layout(["reference", "amount"])
HEADER = row(1, "reference", "amount")


def read(file):
    with open_table(file, LAYOUT) as table:
        return [(found["reference"], found["amount"]) for found in table]


def book_of(*rows):
    book = Workbook()
    for cells in [["reference", "amount"], *rows]:
        book.active.append(cells)
    return book


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("48.300000000000004", "48.3"),
        ("19.989999999999998", "19.99"),
        ("1.25E3", "1250"),
        ("100", "100"),
        ("0", "0"),
        ("3.3333333333333335", "3.33333333333333"),
        ("9999999999999.99", "9999999999999.99"),
    ],
)
def test_a_number_is_read_to_the_15_digits_that_a_spreadsheet_shows(stored, shown):
    assert read(with_rows(HEADER, f'<row><c r="B2"><v>{stored}</v></c></row>')) == [("", shown)]


def test_a_percentage_and_a_date_of_an_old_mac_arrive_as_they_are_shown():
    book = book_of([date(2026, 3, 2), 0.5])
    book.epoch = MAC_EPOCH
    book.active["B2"].number_format = "0%"
    assert read(saved(book)) == [("2026-03-02", "50%")]


def test_shared_text_is_joined_from_its_runs_without_its_pronunciation():
    strings = "<si><t>7</t></si><si><r><t>a</t></r><r><t>-1</t></r><rPh><t>ay</t></rPh></si>"
    cells = '<row><c t="s"><v>1</v></c><c t="s"><v>0</v></c></row>'
    assert read(with_rows(HEADER, cells, strings=strings)) == [("a-1", "7")]


def test_a_formula_without_a_result_matters_only_where_it_is_read():
    book = book_of(["a", 1, "=B2*2"])
    book.active["C1"] = "Double"
    assert read(saved(book)) == [("a", "1")]
    book.active.append(["=A2", "=B2"])
    with pytest.raises(TableError, match="Line 3: The reference is a formula without a result"):
        read(saved(book))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('<row><c r="A2"><v>1</v></c><c r="A2"><v>2</v></c></row>', "cell A2 is stored twice"),
        ("<row><c><v>1E999999999</v></c></row>", "damaged"),
        (row(2, "a" * 300_000), "Line 2: It is longer than"),
        (row(2, "a" * 3_000_000), "too large"),
        ("<a><b/>" * 10_000, "too large"),
        ("<row>", "damaged"),
    ],
    ids=lambda value: value[:20],
)
def test_a_sheet_that_no_spreadsheet_saves_is_refused(rows, message):
    with pytest.raises(TableError, match=message):
        read(with_rows(HEADER, rows))


def test_entities_are_never_expanded():
    with pytest.raises(TableError, match="damaged"):
        read(with_rows(HEADER, row(2, "&a;", 1), prolog='<!DOCTYPE w [<!ENTITY a "b">]>'))


def test_hidden_rows_and_columns_are_read_and_marked():
    book = book_of(["a", 1], ["b", 2])
    book.active.row_dimensions[3].hidden = True
    book.active.column_dimensions["B"].hidden = True
    with open_table(saved(book), LAYOUT) as table:
        assert [found.is_hidden for found in table] == [False, True]
        assert table.hidden_columns == ["amount"]


def test_a_row_dragged_to_no_height_is_hidden():
    with open_table(with_rows(HEADER, row(2, "a", 1, attributes='ht="0"')), LAYOUT) as table:
        assert [found.is_hidden for found in table] == [True]


def test_a_hidden_sheet_with_rows_is_named_and_never_read():
    book = book_of(["a", 1])
    book.copy_worksheet(book.active).sheet_state = "hidden"
    with open_table(saved(book), LAYOUT) as table:
        assert (len(list(table)), table.hidden_sheets) == (1, ["Sheet Copy"])
    book.active.delete_rows(1, 2)
    with pytest.raises(TableError, match="on the hidden sheet 'Sheet Copy'"):
        read(saved(book))
