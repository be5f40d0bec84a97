"""Writes all of a commit's rows, whatever their tables, in one statement."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import orjson
from django.db import connection
from django.db.models import Field, Func, Model
from django.db.models.base import ModelState
from django.db.models.expressions import DatabaseDefault
from django.db.models.fields import AutoFieldMixin

from refunds.audit import storable
from refunds.store import statements

WORK_CHANNEL = "refund_desk_work"


class ChangeTracker:
    """A tracked row is compared by value, so replace its lists and dicts; never edit them."""

    def __init__(self) -> None:
        self._new: dict[type[Model], list[Model]] = defaultdict(list)
        self._put: dict[type[Model], list[Model]] = defaultdict(list)
        self._tracked: dict[int, tuple[Model, dict[str, Any]]] = {}

    def add(self, row: Model) -> None:
        self._new[type(row)].append(row)

    def put(self, row: Model) -> None:
        """Adds it, in place of any row that has its key."""
        self._put[type(row)].append(row)

    def touches(self, row: Model, columns: Iterable[str]) -> bool:
        """Whether the row is new, or differs in one of these."""
        return id(row) not in self._tracked or not self.changes(row).isdisjoint(columns)

    def track(self, row: Model) -> None:
        self._tracked[id(row)] = row, dict(row.__dict__)

    def changes(self, row: Model) -> set[str]:
        """The columns of a tracked row that differ from what was read."""
        now, before = row.__dict__, self._tracked[id(row)][1]
        return set() if now == before else {name for name in before if now[name] != before[name]}

    def flush(self, *, wake: Iterable[str], prepare: bool) -> None:
        """`wake` names the accounts whose workers should hear of this commit."""
        parts = [
            (sql_for(model), [_as_json([*map(vars, rows)])])
            for sql_for, tables in ((_insert_sql, self._new), (_put_sql, self._put))
            for model, rows in tables.items()
        ]
        parts += self._updates()
        if not parts:
            return
        tables = ", ".join(f"t{n} AS ({sql})" for n, (sql, _) in enumerate(parts))
        statements.fetch(
            f"WITH {tables} SELECT pg_notify(%s, name) FROM unnest(%s::text[]) name",
            [*(value for _, values in parts for value in values), WORK_CHANNEL, list(wake)],
            prepare=prepare,
        )
        for rows in self._new.values():
            for row in rows:
                row._state.adding, row._state.db = False, connection.alias

    def _updates(self) -> Iterator[tuple[str, list[Any]]]:
        changed: dict[type[Model], list[Model]] = defaultdict(list)
        columns: dict[type[Model], set[str]] = defaultdict(set)
        for row, _ in self._tracked.values():
            if names := self.changes(row):
                changed[type(row)].append(row)
                columns[type(row)] |= names
        for model, rows in changed.items():
            table, key = model._meta.db_table, model._meta.pk.attname
            assignments = ", ".join(f'"{name}" = new."{name}"' for name in sorted(columns[model]))
            sent = [key, *columns[model]]
            yield (
                f"UPDATE {table} SET {assignments} FROM {_rows_sql(model)} new "
                f"WHERE {table}.{key} = new.{key} AND {table}.{key} = ANY(%s)",
                [
                    _as_json([{name: row.__dict__[name] for name in sent} for row in rows]),
                    [row.pk for row in rows],  # Keeps any plan from reading other rows.
                ],
            )


@cache
def _insert_sql(model: type[Model]) -> str:
    fields = [f for f in model._meta.concrete_fields if not _is_set_by_database(f)]
    columns = ", ".join(f'"{field.column}"' for field in fields)
    table = model._meta.db_table
    return f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {_rows_sql(model)}"


def _is_set_by_database(field: "Field[Any, Any]") -> bool:
    return isinstance(field, AutoFieldMixin) or isinstance(field.db_default, Func)


@cache
def _put_sql(model: type[Model]) -> str:
    columns = (field.column for field in model._meta.concrete_fields if not field.primary_key)
    assignments = ", ".join(f'"{name}" = excluded."{name}"' for name in columns)
    return f"{_insert_sql(model)} ON CONFLICT ({model._meta.pk.column}) DO UPDATE SET {assignments}"


def _rows_sql(model: type[Model]) -> str:
    return f"json_populate_recordset(NULL::{model._meta.db_table}, %s)"


def _as_json(rows: list[dict[str, Any]]) -> str:
    return storable(orjson.dumps(rows, default=_skip_model_state)).decode()


def _skip_model_state(value: object) -> None:
    if not isinstance(value, ModelState | DatabaseDefault):
        raise TypeError(f"Cannot store a {type(value).__name__}")
