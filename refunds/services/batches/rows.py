"""Reads a row of a spreadsheet as the request that the API would take."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import orjson
from more_itertools import chunked

from refunds.domain.intent import Intent, make_intent
from refunds.spreadsheets.amounts import read_amount
from refunds.spreadsheets.reading import Layout, Limits, Row

LAYOUT = Layout(
    required=["reference", "account", "payment", "amount", "currency", "reason"],
    optional=["on_behalf_of", "customer", "order", "metadata", "provider_options"],
    aliases={"payment id": "payment", "order id": "order"},
)
LIMITS = Limits()
ROWS_AT_ONCE = 500

Item = TypeVar("Item")


def intent_of(row: Row) -> Intent:
    if not (row["account"] or row["payment"]):
        raise row.error("It has no account and no payment. If it is a total or a note, delete it.")
    return make_intent(
        reference=row.identifier("reference"),
        account=row["account"],
        payment=row.identifier("payment"),
        money=read_amount(row["amount"], row["currency"]),
        reason=row["reason"],
        on_behalf_of=row["on_behalf_of"],
        customer=row["customer"],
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
