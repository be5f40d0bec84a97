"""What a text file and a workbook both give: records of cells, within limits."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from refunds.domain.errors import InvalidInput

MEGABYTE = 1024 * 1024
MAX_COLUMNS = 500
MAX_CELL_LENGTH = 10_000
MAX_ROW_LENGTH = 200_000
SPREADSHEET_DIGITS = 15
SAVE_AS = 'In your spreadsheet, save it as "CSV UTF-8" or as an Excel workbook (.xlsx).'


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


class Uncalculated(str):
    """A formula that was saved without its result, as programs other than spreadsheets do."""

    __slots__ = ()


class Record(NamedTuple):
    line: int
    cells: list[str]
    is_hidden: bool = False


class Source(Protocol):
    """One way to read a file: a sheet of a workbook, or text with one separator."""

    sheet: str
    separator: str
    ends_mid_line: bool
    is_hidden: bool
    hidden_columns: set[int]  # Counted from 0. Known once a record has been read.

    def records(self, *, columns: int, header_line: int) -> Generator[Record, None, None]:
        """Down to `header_line`, bad quoting is a title's or a wrong separator's, and passes."""

    def percent_read(self) -> int: ...
