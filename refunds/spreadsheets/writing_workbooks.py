"""Streams tables out as XLSX. Text stays text: no cell can run as a formula."""

import io
import re
import zipfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, islice
from xml.sax.saxutils import escape

from more_itertools import peekable
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils import get_column_letter

from refunds.spreadsheets.writing import Cell, csv_cell
from refunds.spreadsheets.zipping import zip_chunks

XLSX_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
SHEET_ROWS = 2**20 - 1
SHEET_BYTES = 2 * 10**9
CELL_LENGTH = 32_767
EPOCH = date(1899, 12, 30)  # A date is stored as the days since.

_SHEETS = "xl/worksheets/"
_SHEET_START = (  # With the header frozen.
    '<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/>'
    "</sheetView></sheetViews>{}<sheetData>"
)
# A spreadsheet reads _x000D_ as a character, unless its first underscore is itself so written.
_LIKE_AN_ESCAPE = re.compile("_(?=x[0-9A-Fa-f]{1,4}_)")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def xlsx_chunks(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], *, title: str = "Sheet"
) -> Generator[bytes, None, None]:
    """Rows beyond a sheet's limit go on to further sheets."""
    return zip_chunks(_Workbook(header, rows, title).members())


class _Workbook:
    """openpyxl gives out nothing until it has every row. So the sheets are written here, as their
    rows come, and it adds the rest: the list of sheets, and the number formats."""

    def __init__(self, header: Sequence[str], rows: Iterable[Sequence[Cell]], title: str) -> None:
        self.header, self.rows, self.title = header, peekable(rows), title
        self.book = Workbook()
        self.book.remove(self.book.worksheets[0])
        self.styles: dict[str, int] = {}

    def members(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        while self.rows or not self.book.worksheets:
            self.book.create_sheet(self.title)
            yield f"{_SHEETS}sheet{len(self.book.worksheets)}.xml", self._sheet()
        self.book.save(saved := io.BytesIO())
        with zipfile.ZipFile(saved) as rest:
            for name in rest.namelist():
                if not name.startswith(_SHEETS):
                    yield name, [rest.read(name)]

    def _sheet(self) -> Iterator[bytes]:
        widths = "".join(
            f'<col min="{n}" max="{n}" width="{max(len(name) + 2, 20)}" customWidth="1"/>'
            for n, name in enumerate(self.header, 1)
        )
        yield _SHEET_START.format(widths and f"<cols>{widths}</cols>").encode()
        size = 0
        for number, row in enumerate(chain([self.header], islice(self.rows, SHEET_ROWS)), 1):
            cells = (
                f'<c r="{get_column_letter(column)}{number}" {self._content(value)}</c>'
                for column, value in enumerate(row, 1)
                if value is not None and value != ""
            )
            yield (line := f'<row r="{number}">{"".join(cells)}</row>'.encode())
            if (size := size + len(line)) > SHEET_BYTES and number > 1:
                break
        yield b"</sheetData></worksheet>"

    def _content(self, value: str | int | Decimal | date) -> str:
        if isinstance(value, datetime):  # A workbook's dates have no zone.
            value = csv_cell(value)
        if isinstance(value, str):
            text = escape(_NOT_XML.sub("\ufffd", value[:CELL_LENGTH])).replace("\r", "&#13;")
            text = _LIKE_AN_ESCAPE.sub("_x005F_", text)
            return f't="inlineStr"><is><t xml:space="preserve">{text}</t></is>'
        if isinstance(value, Decimal):
            digits = f"0.{'0' * -int(value.as_tuple().exponent)}".rstrip(".")
            return f's="{self._style(digits)}"><v>{value:f}</v>'
        if isinstance(value, date):
            return f's="{self._style("yyyy-mm-dd")}"><v>{(value - EPOCH).days}</v>'
        return f't="n"><v>{value:d}</v>'

    def _style(self, number_format: str) -> int:
        if number_format not in self.styles:
            cell = WriteOnlyCell(self.book.worksheets[0])
            cell.number_format = number_format
            self.styles[number_format] = cell.style_id
        return self.styles[number_format]
