"""A workbook's sheets, as a person sees them.

openpyxl's reader does not fit: it holds a whole row in memory, fills in every empty one, drops a
row whose number is out of order, and does not say which are hidden.
"""

from collections.abc import Generator, Iterator
from datetime import date, time
from decimal import Context, Decimal
from functools import lru_cache
from typing import IO

from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601

from refunds.spreadsheets.archive import NOT_A_WORKBOOK, TOO_LARGE, Archive, workbook_faults
from refunds.spreadsheets.records import (
    MAX_COLUMNS,
    MAX_ROW_LENGTH,
    SPREADSHEET_DIGITS,
    Limits,
    Number,
    Record,
    TableError,
    Uncalculated,
)

MAX_SHEETS = 100
MAX_FORMAT_LENGTH = 255  # Excel's own limit, as is the next.
LAST_COLUMN = 16_384

_TRUE = ("1", "true")
_RESAVE = "Open the workbook in a spreadsheet, check its rows, and save it again."
# No exponent past a double's, which is all that a cell can hold.
_AS_SHOWN = Context(prec=SPREADSHEET_DIGITS, Emin=-324, Emax=308)
_is_date_format = lru_cache(maxsize=1024)(is_date_format)
_is_timedelta_format = lru_cache(maxsize=1024)(is_timedelta_format)


def sheets_of(file: IO[bytes], size: int, limits: Limits) -> list["Sheet"]:
    with workbook_faults():
        archive = Archive(file, size, limits)
        main = dict(archive.links("").values()).get("officeDocument", "")
        if "workbook" not in main.lower() or not main.endswith(".xml"):
            raise TableError(NOT_A_WORKBOOK)
        links = archive.links(main)
        values = _Values(archive, dict(links.values()))
        sheets: dict[str, Sheet] = {}  # By part, so that none is read many times over.
        for parent, name, attributes, _ in archive.resident(main):
            if name == "workbookPr" and attributes.get("date1904") in _TRUE:
                values.epoch = MAC_EPOCH
            elif (parent, name) == ("sheets", "sheet"):
                link = next((value for key, value in attributes.items() if key.endswith(":id")), "")
                kind, part = links[link] if link else ("", "")
                if kind == "worksheet":
                    sheets[part] = Sheet(archive, part, attributes, values, limits)
                if len(sheets) > MAX_SHEETS:
                    raise TableError(f"The workbook has more than {MAX_SHEETS} sheets.")
        return list(sheets.values())


class _Values:
    """Turns what a cell stores into text, with the workbook's shared text and number formats."""

    def __init__(self, archive: Archive, parts: dict[str, str]) -> None:
        self.epoch = WINDOWS_EPOCH
        strings, styles = parts.get("sharedStrings"), parts.get("styles")
        self._strings = list(_shared_strings(archive, strings)) if strings else []
        self._formats = dict(enumerate(_number_formats(archive, styles))) if styles else {}

    def text(self, cell: dict[str, str], stored: str) -> str:
        match cell.get("t", "n"):
            case "s":
                return self._strings[int(stored)]
            case "n":
                return self._number(stored, self._formats.get(int(cell.get("s") or 0), "General"))
            case "b":
                return str(stored in _TRUE)
            case "d":
                return _moment(from_ISO8601(stored))
        return _unescaped(stored)

    def _number(self, stored: str, shown_as: str) -> str:
        if _is_date_format(shown_as):
            try:
                is_duration = _is_timedelta_format(shown_as)
                return _moment(from_excel(float(stored), self.epoch, timedelta=is_duration))
            except (OverflowError, ValueError):
                return "#VALUE!"
        # =16.1*3 is stored as 48.300000000000004. No spreadsheet shows the digits past the 15th.
        number = Decimal(stored).normalize(_AS_SHOWN)
        if shown_as.endswith("%"):
            return f"{number.scaleb(2):f}%"
        digits = f"{number:f}"
        return Number(digits.zfill(len(shown_as)) if set(shown_as) == {"0"} else digits)


def _unescaped(text: str) -> str:
    return text.replace("_x005F_", "_")


def _moment(value: object) -> str:
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    return str(value)


def _shared_strings(archive: Archive, part: str) -> Iterator[str]:
    runs: list[str] = []
    for parent, name, _, text in archive.resident(part):
        if name == "t" and parent != "rPh":  # rPh is a guide to pronunciation.
            runs.append(text)
        elif name == "si":
            yield _unescaped("".join(runs))
            runs.clear()


def _number_formats(archive: Archive, part: str) -> Iterator[str]:
    """Of each cell style, in order."""
    formats = dict(BUILTIN_FORMATS)
    for parent, name, attributes, _ in archive.resident(part):
        if (parent, name) == ("numFmts", "numFmt"):
            formats[int(attributes["numFmtId"])] = attributes["formatCode"][:MAX_FORMAT_LENGTH]
        elif (parent, name) == ("cellXfs", "xf"):
            yield formats.get(int(attributes.get("numFmtId", 0)), "General")


class Sheet:
    separator = ""
    ends_mid_line = False

    def __init__(
        self, archive: Archive, part: str, entry: dict[str, str], values: _Values, limits: Limits
    ) -> None:
        self.sheet = entry["name"]
        self.is_hidden = entry.get("state", "visible") != "visible"
        self._archive, self._part, self._values, self._limits = archive, part, values, limits
        self.hidden_columns: set[int] = set()

    def records(self, *, columns: int, header_line: int) -> Generator[Record, None, None]:
        """Only rows that hold something, so a gap costs nothing however long it is."""
        line = total_length = 0
        with workbook_faults():
            for row, texts in self._rows():
                before, line = line, int(float(row.get("r", line + 1)))
                if line <= before:
                    raise TableError(f"Row {line} is stored after row {before}. {_RESAVE}")
                length = sum(map(len, texts.values()))
                total_length += length  # Many cells can share one long text.
                if length > MAX_ROW_LENGTH:
                    raise TableError(f"It is longer than {MAX_ROW_LENGTH:,} characters.", line=line)
                if total_length > self._limits.unpacked_bytes:
                    raise TableError(TOO_LARGE)
                if length:
                    cells = [""] * columns
                    for column, text in texts.items():
                        if column <= columns:
                            cells[column - 1] = text
                    yield Record(line, cells, _is_hidden(row, size="ht"))

    def _rows(self) -> Iterator[tuple[dict[str, str], dict[int, str]]]:
        """Each row's attributes, and its cells by column number."""
        texts: dict[int, str] = {}
        column, stored, is_formula = 0, "", False
        for parent, name, attributes, text in self._archive.elements(self._part):
            if name == "v" or (name == "t" and parent != "rPh"):
                stored += text[: MAX_ROW_LENGTH + 1 - len(stored)]
            elif name == "f":
                is_formula = True
            elif name == "c":
                place = attributes.get("r")
                column = coordinate_to_tuple(place)[1] if place else column + 1
                if column > LAST_COLUMN:
                    raise TableError(f"A row has more than {LAST_COLUMN:,} cells. {_RESAVE}")
                if column in texts:
                    raise TableError(f"The cell {place or column} is stored twice. {_RESAVE}")
                if stored:
                    texts[column] = self._values.text(attributes, stored)
                elif is_formula and attributes.get("t") != "str":  # A result can be empty text.
                    texts[column] = Uncalculated("=")
                else:
                    texts[column] = ""
                stored, is_formula = "", False
            elif name == "row":
                yield attributes, texts
                texts, column = {}, 0
            elif name == "col" and _is_hidden(attributes, size="width"):
                first, last = int(attributes["min"]), int(attributes["max"])
                self.hidden_columns.update(range(max(first - 1, 0), min(last, MAX_COLUMNS)))
            elif name == "sheetData":
                return

    def percent_read(self) -> int:
        return self._archive.percent_read


def _is_hidden(attributes: dict[str, str], *, size: str) -> bool:
    """A filter and a collapsed group mark what they hide, as the Hide command does."""
    return attributes.get("hidden") in _TRUE or float(attributes.get(size) or 1) == 0
