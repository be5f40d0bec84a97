import csv
import io
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import count, islice, repeat

import pytest
from openpyxl import load_workbook

from refunds.spreadsheets import writing_workbooks
from refunds.spreadsheets.reading import Layout, open_table
from refunds.spreadsheets.writing import csv_chunks
from refunds.spreadsheets.writing_workbooks import xlsx_chunks

FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "a;=1", "a\n=1", 'a;"=1']


@pytest.mark.parametrize("separator", ",;\t")
def test_no_csv_cell_starts_a_formula_whichever_separator_opens_it(separator):
    text = b"".join(csv_chunks(["a", "b"], [[f, f] for f in FORMULAS])).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert len(cells) > len(FORMULAS)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_workbook_holds_text_as_text_and_amounts_as_numbers():
    row = [*FORMULAS, "bell\x07", datetime(2026, 3, 2, tzinfo=UTC), Decimal("-12.50")]
    sheet = load_workbook(io.BytesIO(b"".join(xlsx_chunks(["a"], [row])))).active
    *texts, amount = sheet[2]
    assert {cell.data_type for cell in texts} == {"s"}
    assert (amount.value, amount.number_format) == (-12.5, "0.00")


@pytest.mark.parametrize("chunks", [csv_chunks, xlsx_chunks])
def test_a_download_that_is_uploaded_again_has_the_same_references(chunks):
    references = ["-order-1", "=é", "'quoted", "007", "+1", "a_x005F_b", "_x0041_x0042_"]
    content = b"".join(chunks(["ref", "n"], [[text, Decimal("-1.25")] for text in references]))
    with open_table(io.BytesIO(content), Layout(["ref", "n"])) as table:
        assert [(row["ref"], row["n"]) for row in table] == [(r, "-1.25") for r in references]


def test_csv_starts_before_its_rows_end():
    assert next(csv_chunks(["a"], repeat(["x"]))).startswith(b"\xef\xbb\xbfa\r\nx\r\n")


def test_rows_beyond_a_sheet_go_on_to_the_next(monkeypatch):
    monkeypatch.setattr(writing_workbooks, "SHEET_ROWS", 2)
    book = load_workbook(io.BytesIO(b"".join(xlsx_chunks(["n"], [[1], [2], [3]]))))
    assert [[row[0] for row in sheet.values] for sheet in book] == [["n", 1, 2], ["n", 3]]


def test_a_sheet_that_would_outgrow_its_zip_member_ends_early(monkeypatch):
    monkeypatch.setattr(writing_workbooks, "SHEET_BYTES", 1)
    book = load_workbook(io.BytesIO(b"".join(xlsx_chunks(["n"], [[1], [2]]))))
    assert [[row[0] for row in sheet.values] for sheet in book] == [["n", 1], ["n", 2]]


def test_a_workbook_starts_before_its_rows_end():
    assert len(b"".join(islice(xlsx_chunks(["n"], ([n] for n in count())), 3))) > 1000


def test_a_workbook_keeps_markup_spaces_gaps_and_dates():
    row = [" <a> & b\r\n", None, "", date(2026, 3, 2), Decimal("1.235"), 0, "x" * 40_000]
    sheet = load_workbook(io.BytesIO(b"".join(xlsx_chunks(["a"], [row], title="Owed"))))["Owed"]
    read = [" <a> & b\r\n", None, None, datetime(2026, 3, 2), 1.235, 0, "x" * 32_767]  # noqa: DTZ001
    assert ([cell.value for cell in sheet[2]], sheet.freeze_panes) == (read, "A2")


def test_text_that_looks_like_a_workbooks_escape_is_escaped():
    """As LibreOffice was seen to need: it made a tab of each."""
    book = zipfile.ZipFile(io.BytesIO(b"".join(xlsx_chunks(["a_x0009_x9_"], []))))
    assert b">a_x005F_x0009_x005F_x9_<" in book.read("xl/worksheets/sheet1.xml")
