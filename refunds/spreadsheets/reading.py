"""Finds a table's header, wherever and however it is written, and streams the rows below it."""

import functools
import re
import sys
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import IO

from refunds.spreadsheets.records import (
    MAX_CELL_LENGTH,
    MAX_COLUMNS,
    SPREADSHEET_DIGITS,
    Limits,
    Number,
    Source,
    TableError,
    Uncalculated,
)
from refunds.spreadsheets.sources import sources_of

__all__ = ["Layout", "Limits", "Row", "Table", "TableError", "open_table"]

MAX_TITLE_LINES = 50
MAX_HEADER_LENGTH = 200
MAX_EMPTY_LINES = 2**20  # A spreadsheet may save every row that it has.

_DEFAULT_LIMITS = Limits()
_SCIENTIFIC = re.compile(r"[0-9](?:[.,][0-9]+[Ee]\+?|[Ee]\+)[0-9]{1,3}")
_ERROR_VALUE = re.compile(r"#(?:N/A|NAME\?|(?:REF|VALUE|DIV/0|NUM|NULL|SPILL)!|##+)")
_KEPT_AS_TEXT = re.compile(r"""="([^"]*)"|'('*[=+\-@].*)""", re.DOTALL)
_SPLIT_NUMBER = re.compile(
    r"-?[A-Z]{0,3}[^\w-]{0,2}[0-9][0-9. ]*,(?:[0-9]{1,2}|[0-9]{3}(?:\.[0-9]+)?)\D{0,4}"
)
_PADDING = " \t\r\n\u00a0\u202f\u200b\u2060\ufeff\u200e\u200f\u3000"


@dataclass(frozen=True)
class Layout:
    """The columns to read. Case, spacing and punctuation of a header do not matter."""

    required: Sequence[str]
    optional: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # Another header -> its column.

    def columns_in(self, header: Sequence[str]) -> list[str | None]:
        names = {_fold(name): name for name in (*self.required, *self.optional)}
        names |= {_fold(alias): name for alias, name in self.aliases.items()}
        return [
            names.get(_fold(cell)) if 0 < len(cell) <= MAX_HEADER_LENGTH else None
            for cell in header
        ]


@dataclass(slots=True)
class Row:
    """A malformed row raises when it is read, so a caller can go on and list every bad row."""

    line: int
    cells: list[str]
    _positions: Mapping[str, int]
    _fault: str = ""
    is_hidden: bool = False  # By a filter, or by hand.
    looks_cut_off: bool = False  # It is the last, and it ends as no row before it does.

    def __getitem__(self, column: str) -> str:
        """The trimmed text; empty where the file has no such column."""
        if self._fault:
            raise self.error(self._fault)
        position = self._positions.get(column)
        if position is None or position >= len(self.cells):
            return ""
        cell = self.cells[position]
        if type(cell) is not str:
            if isinstance(cell, Number):
                return cell
            if isinstance(cell, Uncalculated):
                raise self.error(
                    f"The {column} is a formula without a result. "
                    "Open the workbook in a spreadsheet, and save it again."
                )
        if len(cell) > MAX_CELL_LENGTH:
            raise self.error(f"The {column} is longer than {MAX_CELL_LENGTH:,} characters.")
        cell = cell.strip(_PADDING)
        if cell and cell[0] in "='" and (kept := _KEPT_AS_TEXT.fullmatch(cell)):
            return kept[1] or kept[2] or ""
        return cell

    def unchecked(self, column: str) -> str:
        """Also from a row that has more cells than the header."""
        return (replace(self, _fault="") if self._fault else self)[column]

    def identifier(self, column: str) -> str:
        """The text, unless a spreadsheet has taken it for a number and lost some of it."""
        cell = self[column]
        if not cell or cell[0].isalpha():
            return str(cell)
        if _ERROR_VALUE.fullmatch(cell):
            raise self.error(f"The {column} is {cell}, a spreadsheet's error in place of a value.")
        if _SCIENTIFIC.fullmatch(cell) or (
            isinstance(cell, Number) and len(cell.lstrip("0")) > SPREADSHEET_DIGITS
        ):
            raise self.error(
                f"A spreadsheet turned the {column} into the number {cell[:40]} and dropped "
                "digits. Use the original file, or format the column as text before filling it."
            )
        return str(cell)

    def error(self, problem: str) -> TableError:
        return TableError(problem, line=self.line)


@dataclass
class Table:
    """Can be iterated more than once, one pass at a time."""

    layout: Layout
    header: list[str]
    header_line: int
    title: list[list[str]]  # The records above the header.
    _source: Source
    _limits: Limits
    hidden_sheets: list[str] = field(default_factory=list)  # With such rows too. Not read.

    def __post_init__(self) -> None:
        self._columns = self.layout.columns_in(self.header)
        self.positions = {name: index for index, name in enumerate(self._columns) if name}
        self.missing = [name for name in self.layout.required if name not in self.positions]
        self._named = max((i for i, cell in enumerate(self.header, 1) if cell.strip()), default=0)

    @property
    def ignored(self) -> list[str]:
        """Headers that the layout does not know."""
        pairs = zip(self.header, self._columns, strict=True)
        return [cell.strip() for cell, name in pairs if cell.strip() and not name]

    @property
    def hidden_columns(self) -> list[str]:
        """Those of the layout that a spreadsheet does not show."""
        hidden = self._source.hidden_columns
        return [name for name, position in self.positions.items() if position in hidden]

    @property
    def percent_read(self) -> int:
        """Roughly how far the current pass has come."""
        return self._source.percent_read()

    def __iter__(self) -> Iterator[Row]:
        last: Row | None = None
        endings: set[tuple[int, bool, int]] = set()
        for count, row in enumerate(self._rows(), 1):
            if count > self._limits.rows:
                raise TableError(f"The file has more than {self._limits.rows:,} rows. Split it.")
            if last:
                endings.add(_ending(last.cells))
                yield last
            last = row
        if last:
            last.looks_cut_off = self._looks_cut_off(last.cells, endings)
            yield last

    def _rows(self) -> Iterator[Row]:
        records = self._source.records(columns=self._named, header_line=self.header_line)
        heading = self.header[: self._named]
        empty = 0
        with closing(records):
            for line, cells, is_hidden in records:
                if line <= self.header_line or cells[: self._named] == heading:
                    continue
                if cells and (cells[0].strip(_PADDING) or "".join(cells).strip(_PADDING)):
                    fault = self._overflow(cells) if len(cells) > self._named else ""
                    yield Row(line, cells, self.positions, fault, is_hidden)
                elif (empty := empty + 1) > MAX_EMPTY_LINES:
                    raise TableError(f"The file has more than {MAX_EMPTY_LINES:,} empty rows.")

    def _overflow(self, cells: list[str]) -> str:
        """An unquoted 12,50 shifts the rest of its row, and would otherwise be read as 12."""
        if len(cells) <= len(self.header) and not "".join(cells[self._named :]).strip():
            return ""
        if self._source.separator == ",":
            for pair in map(",".join, pairwise(cells)):
                if _SPLIT_NUMBER.fullmatch(pair):
                    return f"It has more cells than the header. If {pair} is one value, quote it."
        if "".join(cells[len(self.header) :]).strip():
            return (
                f"It has {len(cells)} cells and the header has {len(self.header)}. "
                f"Put quotes around a value that contains {self._source.separator!r}."
            )
        return ""

    def _looks_cut_off(self, cells: list[str], endings: set[tuple[int, bool, int]]) -> bool:
        if len(cells) < self._named:
            return self._source.ends_mid_line or all(len(cells) != end[0] for end in endings)
        is_read = len(cells) == self._named and self._columns[self._named - 1] is not None
        if not (self._source.ends_mid_line and is_read and endings):
            return False
        return _ending(cells) not in endings

    def _check_header(self) -> None:
        refuse = functools.partial(TableError, line=self.header_line)
        if self.missing:
            raise refuse(f"The header lacks these columns: {', '.join(self.missing)}.")
        if self._named > MAX_COLUMNS:
            raise refuse(f"It has more than {MAX_COLUMNS} columns.")
        for name in self.positions:
            if self._columns.count(name) > 1:
                raise refuse(f"More than one column is the {name}. Remove all but one.")


@contextmanager
def open_table(
    file: IO[bytes], *layouts: Layout, limits: Limits = _DEFAULT_LIMITS
) -> Iterator[Table]:
    """The table whose header fits one of the layouts. The content decides the format."""
    sources = sources_of(file, limits)
    shown = [source for source in sources if not source.is_hidden]
    found = [table for source in shown if (table := _best_header(source, layouts, limits))]
    hidden = [s.sheet for s in sources if s.is_hidden and _holds_rows(s, layouts, limits)]
    if hidden and all(table.missing for table in found):
        raise TableError(f"The table is on the hidden sheet {hidden[0]!r}. Unhide it.")
    if not found:
        raise TableError(
            f"The file has no header in its first {MAX_TITLE_LINES} lines. "
            f"It needs these columns: {', '.join(layouts[0].required)}."
        )
    sheets = [t._source.sheet for t in found if t._source.sheet and not t.missing]
    if len(sheets) > 1:
        raise TableError(
            f"The sheets {sheets[0]!r} and {sheets[1]!r} both hold such a table. "
            "Put all rows on one sheet, or save each sheet as its own file."
        )
    table = max(found, key=_fit)
    table._check_header()
    table.hidden_sheets = hidden
    yield table


def _holds_rows(source: Source, layouts: Sequence[Layout], limits: Limits) -> bool:
    with suppress(TableError):  # A fault on a sheet that is not read refuses nothing.
        table = _best_header(source, layouts, limits)
        return bool(table and not table.missing and next(table._rows(), None))
    return False


def _best_header(source: Source, layouts: Sequence[Layout], limits: Limits) -> Table | None:
    title: list[list[str]] = []
    partial: list[Table] = []
    with closing(source.records(columns=MAX_COLUMNS + 1, header_line=sys.maxsize)) as records:
        for line, record, _ in islice(records, MAX_TITLE_LINES):
            cells = record[: MAX_COLUMNS + 1]
            tables = (Table(each, cells, line, title.copy(), source, limits) for each in layouts)
            table = max(tables, key=_fit)  # One layout may be another with more columns.
            if not table.missing:
                return table
            if table.positions:
                partial.append(table)
            title.append(cells)
            if line >= MAX_TITLE_LINES:
                break
    return max(partial, key=_fit, default=None)


def _fit(table: Table) -> tuple[bool, int]:
    return not table.missing, len(table.positions)


def _fold(header: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", header).casefold())


def _ending(cells: list[str]) -> tuple[int, bool, int]:
    """A row's width, and the length of its last cell or of that cell's decimals."""
    _, mark, tail = cells[-1].replace(",", ".").rpartition(".")
    return len(cells), bool(mark), len(tail)
