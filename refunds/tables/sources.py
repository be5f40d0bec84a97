"""The records of a CSV or XLSX file, before any of them is known to be the header."""

import csv
import io
import re
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from typing import IO, Any, Protocol

import openpyxl

from refunds.domain.errors import InvalidInput

MEGABYTE = 1024 * 1024
MAX_COLUMNS = 500
MAX_CELL_LENGTH = 10_000
MAX_ROW_LENGTH = 200_000
MAX_SHEETS = 50
MAX_EXPANSION = 100  # Real workbooks unpack to 5 to 30 times their size.
MAX_RESIDENT_BYTES = 64 * MEGABYTE  # Of a workbook's shared text and styles, which do not stream.

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_SAVE_AS = 'In your spreadsheet, save it as "CSV UTF-8" or as an Excel workbook (.xlsx).'

Record = tuple[int, list[str]]


@dataclass(frozen=True, slots=True)
class Limits:
    rows: int = 100_000
    bytes: int = 50 * MEGABYTE
    unpacked_bytes: int = 300 * MEGABYTE


class TableError(InvalidInput):
    def __init__(self, problem: str, *, line: int | None = None) -> None:
        super().__init__("invalid_table", f"Line {line}: {problem}" if line else problem)
        self.problem = problem
        self.line = line


class Number(str):
    """A cell that a workbook stores as a number, so its point is surely a decimal point."""

    __slots__ = ()


class Source(Protocol):
    """One way to read a file: a sheet of a workbook, or text with one separator."""

    sheet: str
    separator: str
    ends_mid_line: bool

    def records(self, *, columns: int, header_line: int) -> Generator[Record, None, None]:
        """Down to `header_line`, bad quoting is a title's or a wrong separator's, and passes."""

    def percent_read(self) -> int: ...


@contextmanager
def open_sources(file: IO[bytes], limits: Limits) -> Iterator[list[Source]]:
    size = file.seek(0, io.SEEK_END)
    if size > limits.bytes:
        raise TableError(f"The file is larger than {limits.bytes // MEGABYTE} MB. Split it.")
    file.seek(0)
    start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0":
        raise TableError(f"This is an .xls workbook, or one with a password. {_SAVE_AS}")
    if start != b"PK\x03\x04":
        yield [_Text(file, size, separator) for separator in _separators(file)]
        return
    with _workbook_faults(), warnings.catch_warnings(action="ignore", category=UserWarning):
        _check_archive(file, size, limits)
        book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
    try:
        yield [_Sheet(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    finally:
        book.close()


def _separators(file: IO[bytes]) -> str:
    declared = _SEPARATOR_LINE.fullmatch(next(_lines(file), ""))
    return declared[1] if declared and declared[1] not in '"\r' else _SEPARATORS


def _lines(file: IO[bytes]) -> Generator[str, None, None]:
    file.seek(0)
    # Bad bytes are let through, so that the refusal can name their line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_ROW_LENGTH + 1), ""), 1):
            if "\0" in line or (not line.isascii() and _NOT_TEXT.search(line)):
                raise TableError(f"The file is not UTF-8 text. {_SAVE_AS}", line=number)
            yield line
    finally:
        if not file.closed:
            text.detach()  # The file is the caller's to close.


@dataclass
class _Text:
    file: IO[bytes]
    size: int
    separator: str
    sheet: str = ""
    ends_mid_line: bool = False

    def records(self, *, columns: int, header_line: int) -> Generator[Record, None, None]:
        start, length = 1, 0

        def watched_lines() -> Iterator[str]:
            nonlocal length
            line = ""
            for line in _lines(self.file):
                length += len(line)  # Quoted line breaks can spread one row over many lines.
                if length > MAX_ROW_LENGTH:
                    problem = f"It is longer than {MAX_ROW_LENGTH:,} characters."
                    raise TableError(problem, line=start)
                yield line
            self.ends_mid_line = not line.endswith(("\n", "\r", '"'))

        reader = csv.reader(
            watched_lines(), delimiter=self.separator, skipinitialspace=True, strict=True
        )
        while True:
            try:
                yield start, next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if start > header_line:
                    raise TableError(_quoting_problem(error), line=start) from None
                yield start, []
            start, length = reader.line_num + 1, 0

    def percent_read(self) -> int:
        return 100 * self.file.tell() // self.size


def _quoting_problem(error: csv.Error) -> str:
    if "expected after" in str(error):
        return 'A quoted cell goes on after its closing quote. Write a quote inside a cell as "".'
    return "A quote opens here and never closes. The file may be cut off."


class _Sheet:
    separator = ""
    ends_mid_line = False

    def __init__(self, sheet: Any) -> None:
        self.sheet: str = sheet.title
        self._cells = sheet
        self._line, self._stated_lines = 0, sheet.max_row or 0
        sheet.reset_dimensions()  # Some programs state a size that leaves rows out.

    def records(self, *, columns: int, header_line: int) -> Generator[Record, None, None]:
        with _workbook_faults():
            for line, cells in enumerate(self._cells.iter_rows(max_col=columns), 1):
                self._line = line
                yield line, [_cell_text(cell) for cell in cells]

    def percent_read(self) -> int:
        return min(100, 100 * self._line // self._stated_lines) if self._stated_lines else 0


def _cell_text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    # repr gives the shortest decimal that is this very number: 12.3, never 12.300000000000001.
    digits = f"{Decimal(repr(value)):f}".removesuffix(".0")
    shown_as = cell.number_format or ""
    return Number(digits.zfill(len(shown_as)) if set(shown_as) == {"0"} else digits)


def _check_archive(file: IO[bytes], size: int, limits: Limits) -> None:
    """zipfile never unpacks more than an entry's stated size, so the stated sizes bind."""
    with zipfile.ZipFile(file) as archive:
        entries = archive.infolist()
    if not any(entry.filename == "[Content_Types].xml" for entry in entries):
        raise TableError(f"This is a zip archive or another kind of document. {_SAVE_AS}")
    sheets = [entry.file_size for entry in entries if "worksheets/sheet" in entry.filename]
    unpacked = sum(entry.file_size for entry in entries)
    if (
        unpacked > min(limits.unpacked_bytes, max(size * MAX_EXPANSION, MEGABYTE))
        or unpacked - sum(sheets) > MAX_RESIDENT_BYTES
        or len(sheets) > 2 * MAX_SHEETS  # A sheet may have a second entry, for its links.
    ):
        raise TableError('The workbook is too large once unpacked. Save it as "CSV UTF-8".')


@contextmanager
def _workbook_faults() -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML parsers raise.
        raise TableError("The workbook is damaged or cut off. Save or fetch it again.") from error
