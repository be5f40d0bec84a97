from collections.abc import Iterable, Sequence

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header

from refunds.spreadsheets.writing import CSV_TYPE, XLSX_TYPE, Cell, csv_chunks, xlsx_chunks


def download(
    name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], title: str = "Refunds"
) -> StreamingHttpResponse:
    is_workbook = name.endswith(".xlsx")
    return StreamingHttpResponse(
        xlsx_chunks(header, rows, title=title) if is_workbook else csv_chunks(header, rows),
        content_type=XLSX_TYPE if is_workbook else CSV_TYPE,
        headers={"Content-Disposition": content_disposition_header(True, name)},
    )
