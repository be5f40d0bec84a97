"""Streams tables out as CSV. Text stays text: no cell can run as a formula."""

import csv
import io
import re
from collections.abc import Generator, Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import chain

Cell = str | int | Decimal | date | None

CSV_TYPE = "text/csv; charset=utf-8"
CHUNK_BYTES = 64 * 1024

_FORMULA_START = re.compile(r"\s*'*[=+\-@]|[\t\r]")
# A formula can also start after a separator that the reader's spreadsheet prefers to the comma.
_BEFORE_A_FORMULA = re.compile(r'[;\t\r\n](?=[ "]*[=+\-@])')


def csv_chunks(
    header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> Generator[bytes, None, None]:
    """UTF-8 with a byte-order mark, without which Excel garbles accents."""
    buffer = io.StringIO()
    buffer.write("\ufeff")
    writer = csv.writer(buffer)
    for row in chain([header], rows):
        writer.writerow([csv_cell(cell) for cell in row])
        if buffer.tell() >= CHUNK_BYTES:
            yield buffer.getvalue().encode(errors="replace")
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue().encode(errors="replace")


def csv_cell(value: Cell) -> str:
    if isinstance(value, str):
        text = _BEFORE_A_FORMULA.sub(lambda found: f"{found[0]}'", value.replace("\0", "\ufffd"))
        return f"'{text}" if _FORMULA_START.match(value) else text
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds")
    return "" if value is None else str(value)
