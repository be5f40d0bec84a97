"""The records of a CSV or XLSX file, before any of them is known to be the header."""

import csv
import io
import re
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import IO

from refunds.spreadsheets.records import (
    MAX_ROW_LENGTH,
    MEGABYTE,
    SAVE_AS,
    Limits,
    Record,
    Source,
    TableError,
)

_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def sources_of(file: IO[bytes], limits: Limits) -> list[Source]:
    size = file.seek(0, io.SEEK_END)
    if size > limits.bytes:
        raise TableError(f"The file is larger than {limits.bytes // MEGABYTE} MB. Split it.")
    file.seek(0)
    start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0":
        raise TableError(f"This is an .xls workbook, or one with a password. {SAVE_AS}")
    if start == b"PK\x03\x04":
        # Here, since the config's providers lead to this module, and openpyxl is slow to import.
        from refunds.spreadsheets.workbooks import sheets_of

        return [*sheets_of(file, size, limits)]
    return [_Text(file, size, separator) for separator in _separators(file)]


def _separators(file: IO[bytes]) -> str:
    declared = _SEPARATOR_LINE.fullmatch(next(_lines(file), ""))
    return declared[1] if declared and declared[1] not in '"\r' else _SEPARATORS


def _lines(file: IO[bytes]) -> Generator[str, None, None]:
    file.seek(0)
    # Bad bytes are let through, so that the refusal can name their line.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape", newline="")
    try:
        for number, line in enumerate(iter(partial(text.readline, MAX_ROW_LENGTH + 1), ""), 1):
            if "\0" in line or (not line.isascii() and _NOT_TEXT.search(line)):
                raise TableError(f"The file is not UTF-8 text. {SAVE_AS}", line=number)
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
    is_hidden: bool = False
    hidden_columns: set[int] = field(default_factory=set)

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
                yield Record(start, next(reader))
            except StopIteration:
                return
            except csv.Error as error:
                if start > header_line:
                    raise TableError(_quoting_problem(error), line=start) from None
                yield Record(start, [])
            start, length = reader.line_num + 1, 0

    def percent_read(self) -> int:
        return 100 * self.file.tell() // self.size


def _quoting_problem(error: csv.Error) -> str:
    if "expected after" in str(error):
        return 'A quoted cell goes on after its closing quote. Write a quote inside a cell as "".'
    return "A quote opens here and never closes. The file may be cut off."
