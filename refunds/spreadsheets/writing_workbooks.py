"""Streams tables out as XLSX. Text stays text: no cell can run as a formula."""

import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from decimal import Decimal
from itertools import chain, islice
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from refunds.spreadsheets.writing import CHUNK_BYTES, Cell, csv_cell

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SHEET_ROWS = 2**20 - 1
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xlsx_chunks(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], *, title: str = "Sheet"
) -> Iterator[bytes]:
    """Built in a temporary file. Rows beyond a sheet's limit go on to further sheets."""
    book = Workbook(write_only=True)
    remaining = iter(rows)
    first = list(islice(remaining, 1))
    while first or not book.worksheets:
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for index, name in enumerate(header, 1):
            sheet.column_dimensions[get_column_letter(index)].width = max(len(name) + 2, 20)
        for row in chain([header], first, islice(remaining, SHEET_ROWS - 1)):
            sheet.append([_xlsx_cell(sheet, cell) for cell in row])
        first = list(islice(remaining, 1))
    with tempfile.TemporaryFile() as file:
        book.save(file)
        file.seek(0)
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")


def _xlsx_cell(sheet: Any, value: Cell) -> Any:
    if isinstance(value, datetime) and value.tzinfo:  # A workbook's dates have no zone.
        value = csv_cell(value)
    if isinstance(value, str):
        text = _NOT_XML.sub("\ufffd", value)
        if not text.startswith(("=", "#")):  # openpyxl takes those for a formula or an error.
            return text or None
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell
    if isinstance(value, Decimal):
        cell = WriteOnlyCell(sheet)
        cell.value = value
        cell.number_format = f"0.{'0' * -int(value.as_tuple().exponent)}".rstrip(".")
        return cell
    return value
