"""PayPal's transaction search, written as its activity download."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from refunds.providers.fetching import FetchedReport, as_csv
from refunds.providers.paypal.changes import Search, TooManyRows, search
from refunds.providers.paypal.reading import Get
from refunds.providers.wire import Id, Instant, Text, Wire, Word

_HEADER = (
    *("Date", "Time", "TimeZone", "Type", "Status", "Currency", "Gross", "Fee", "Transaction ID"),
    *("Reference Txn ID", "Invoice Number", "Custom Number", "Transaction Event Code"),
)
# V was paid and then reversed. The money that came back has a row of its own.
_STATUSES = {"S": "Completed", "V": "Completed", "P": "Pending", "D": "Denied"}


class _Amount(Wire):
    value: Annotated[str, Field(pattern=r"^-?[0-9]{1,15}(\.[0-9]{1,6})?$")]
    currency_code: Word


class _Info(Wire):
    transaction_id: Id
    transaction_event_code: Word
    transaction_initiation_date: Instant
    transaction_status: Word
    transaction_amount: _Amount
    fee_amount: _Amount | None = None
    paypal_reference_id: Text | None = None
    invoice_id: Text = ""
    custom_field: Text = ""


class _Transaction(Wire):
    transaction_info: _Info


class _Rows(Wire):
    transaction_details: list[_Transaction]


def fetch(get: Get, *, since: datetime, until: datetime) -> FetchedReport | None:
    """Ends where PayPal's data does, or sooner if one query cannot hold that many rows."""
    start, end = int(since.timestamp()), int(until.timestamp())
    while True:
        try:
            return _fetch(get, start, end)
        except TooManyRows:
            if end - start < 2:
                raise
            end = (start + end) // 2


def _fetch(get: Get, start: int, end: int) -> FetchedReport | None:
    rows: list[_Info] = []
    page, pages, reached = 1, 1, end
    while page <= pages:
        query = {"balance_affecting_records_only": "Y", "page_size": 500, "page": page}
        if (found := search(get, start, end, **query)) is None:
            return None
        totals = Search.read(found)
        reached = totals.reaches(reached)
        rows += (each.transaction_info for each in _Rows.read(found).transaction_details)
        page, pages = page + 1, totals.total_pages
    if reached < start:
        return None
    first, last = datetime.fromtimestamp(start, UTC), datetime.fromtimestamp(reached, UTC)
    within = (row for row in rows if row.transaction_initiation_date <= last)
    return FetchedReport(content=as_csv(_HEADER, map(_row, within)), period=(first, last))


def _row(info: _Info) -> dict[str, object]:
    at = info.transaction_initiation_date.astimezone(UTC)
    return {
        "Date": f"{at:%F}",
        "Time": f"{at:%T}",
        "TimeZone": "UTC",
        "Type": info.transaction_event_code,
        "Status": _STATUSES.get(info.transaction_status, info.transaction_status),
        "Currency": info.transaction_amount.currency_code,
        "Gross": info.transaction_amount.value,
        "Fee": info.fee_amount.value if info.fee_amount else "0",
        "Transaction ID": info.transaction_id,
        "Reference Txn ID": info.paypal_reference_id,
        "Invoice Number": info.invoice_id,
        "Custom Number": info.custom_field,
        "Transaction Event Code": info.transaction_event_code,
    }
