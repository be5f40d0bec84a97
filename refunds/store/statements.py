"""Runs the few statements that every commit makes. The ORM would cost more than they do."""

from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

import orjson
import psycopg
from django.db import connection
from django.db.models import Model
from django.db.models.base import ModelState
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.pq import Format

Row = TypeVar("Row", bound=Model)


class _JsonbLoader(Loader):
    format = Format.BINARY

    def load(self, data: Buffer) -> Any:
        return orjson.loads(data[1:])  # The first byte is the format's version.


class _Cursor(psycopg.Cursor[Any]):
    """Django's own cursor writes the values into the statement, so no plan can be kept."""

    def __init__(self, *, prepare: bool) -> None:
        super().__init__(connection.connection)
        self.adapters.register_loader("jsonb", _JsonbLoader)
        self._prepare = prepare

    def execute(self, query: Any, params: Any = None, **_: Any) -> "_Cursor":
        return super().execute(query, params, prepare=self._prepare, binary=True)


def fetch(sql: str, values: Sequence[Any], *, prepare: bool) -> list[tuple[Any, ...]]:
    """With `prepare`, the connection keeps the plan, which must then suit a table of any size."""
    with connection.cursor() as wrapper:  # It translates errors, and logs what is not prepared.
        wrapper.cursor = _Cursor(prepare=prepare and not connection.queries_logged)
        wrapper.execute(sql, values)
        rows: list[tuple[Any, ...]] = wrapper.fetchall()
    return rows


@cache
def fields_of(model: type[Model]) -> list[str]:
    return [field.attname for field in model._meta.concrete_fields]


@cache
def columns_of(model: type[Model]) -> str:
    return ", ".join(f'{model._meta.db_table}."{name}"' for name in fields_of(model))


def instance(model: type[Row], values: Sequence[Any]) -> Row:
    """From the values of `columns_of`. As when a model is unpickled, `__init__` does not run."""
    row = model.__new__(model)
    vars(row).update(zip(fields_of(model), values, strict=True))
    row._state = ModelState()
    row._state.adding, row._state.db = False, "default"
    return row


def select(model: type[Row], condition: str, *values: Any, prepare: bool) -> list[Row]:
    sql = f"SELECT {columns_of(model)} FROM {model._meta.db_table} WHERE {condition}"
    return [instance(model, each) for each in fetch(sql, values, prepare=prepare)]
