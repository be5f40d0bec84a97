"""Settlement data that the desk fetches. It becomes a file, which is imported as an upload is."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class FetchedReport:
    content: bytes  # In one of the adapter's `report_formats`.
    period: tuple[datetime, datetime] | None = None  # It holds every row from first to last.


def as_csv(header: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, header)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode()
