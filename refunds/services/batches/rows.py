"""Which rows of a spreadsheet are meant, and each as the request that the API would take."""

from collections import Counter
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Any, TypeVar

import orjson
from django.db import connection
from more_itertools import chunked

from refunds.domain.intent import Intent, make_intent
from refunds.spreadsheets.amounts import read_amount
from refunds.spreadsheets.reading import Layout, Limits, Row, Table, TableError

LAYOUT = Layout(
    required=["reference", "account", "payment", "amount", "currency", "reason"],
    optional=[
        "reason_code",
        "on_behalf_of",
        "customer",
        "customer_email",
        "order",
        "metadata",
        "provider_options",
    ],
    aliases={"payment id": "payment", "order id": "order"},
)
LIMITS = Limits()
ROWS_AT_ONCE = 500

Item = TypeVar("Item")


def intent_of(row: Row) -> Intent:
    if not (row["account"] or row["payment"]):
        what = "a total" if row["amount"] else "a note"
        raise row.error(f"It looks like {what}: it has no account and no payment. Remove the line.")
    return make_intent(
        reference=row.identifier("reference"),
        account=row["account"],
        payment=row.identifier("payment"),
        money=read_amount(row["amount"], row["currency"]),
        reason=row["reason"],
        reason_code=row["reason_code"],
        on_behalf_of=row["on_behalf_of"],
        customer=row["customer"],
        customer_email=row["customer_email"],
        order=row["order"],
        metadata=_json_object(row, "metadata"),
        provider_options=_json_object(row, "provider_options"),
    )


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    return chunked(items, ROWS_AT_ONCE)


def _json_object(row: Row, column: str) -> dict[str, Any]:
    try:
        value = orjson.loads(row[column] or "{}")
    except orjson.JSONDecodeError:
        value = None
    if not isinstance(value, dict):
        raise row.error(f'The {column} is not a JSON object, such as {{"seat": "14C"}}.')
    return value


class HiddenRows(StrEnum):
    """A workbook's filter may pick the rows to pay or be left on by chance, so we ask."""

    SKIP = "skip"
    INCLUDE = "include"


class HiddenRowsUndecided(TableError):
    def __init__(self, *, shown: int, hidden: int) -> None:
        super().__init__(
            f"The workbook shows {shown:,} of its {shown + hidden:,} rows. "
            "Say whether to skip or include the hidden ones."
        )
        self.shown, self.hidden = shown, hidden


def rows_meant(table: Table, choice: HiddenRows | None) -> Iterator[Row]:
    if "amount" in table.hidden_columns:  # Whatever figure people looked at, it is not this one.
        raise TableError("The amount column is hidden. Unhide it, and check its amounts.")
    for number, row in enumerate(table, 1):
        if not row.is_hidden or choice == HiddenRows.INCLUDE:
            yield row
        elif choice is None:
            count = Counter(other.is_hidden for other in table)
            raise HiddenRowsUndecided(shown=count[False], hidden=count[True])
        elif number % ROWS_AT_ONCE == 0:
            with connection.cursor() as cursor:  # PostgreSQL ends a transaction that stays silent.
                cursor.execute("SELECT 1")


def warnings_about(table: Table, choice: HiddenRows | None) -> Iterator[str]:
    if choice:
        yield f"Hidden rows are {'skipped' if choice == HiddenRows.SKIP else 'included'}."
    if table.hidden_columns:
        yield f"These hidden columns are used too: {', '.join(table.hidden_columns)}."
    for sheet in table.hidden_sheets:
        yield f"The hidden sheet {sheet!r} holds refunds too. They are not requested."
