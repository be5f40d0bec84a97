"""Taking one row, or one page of rows, from any query."""

from typing import Any, TypeVar
from uuid import UUID

from django.contrib.postgres.expressions import ArraySubquery
from django.db.models import BooleanField, Func, Model, QuerySet, Subquery, Value
from django.db.models.lookups import IsNull

from refunds.domain.errors import NotFound

Row = TypeVar("Row", bound=Model)


def get_or_refuse(rows: QuerySet[Row] | type[Row], **which: Any) -> Row:
    """The row, or the refusal that every entry point shows as its 404."""
    rows = rows if isinstance(rows, QuerySet) else rows._default_manager.all()
    if (row := rows.filter(**which).first()) is None:
        raise NotFound("not_found", f"There is no such {rows.model._meta.verbose_name}.")
    return row


def any_of(rows: QuerySet[Any]) -> IsNull:
    """As `Exists`, but one lookup for each outer row. For EXISTS, PostgreSQL may read them all."""
    return IsNull(Subquery(rows.values_list(Value(1))[:1]), False)


def is_among(ids: QuerySet[Any] | list[UUID], field: str = "pk") -> Func:
    """As `pk__in`, but one lookup for each id. For IN, PostgreSQL may read the table in order.

    A list goes as one parameter, which Django also prepares much faster.
    """
    among = {"template": "%(expressions)s)", "arg_joiner": " = ANY("}
    array = Value(ids) if isinstance(ids, list) else ArraySubquery(ids)
    return Func(field, array, output_field=BooleanField(), **among)


def keyset_page(
    rows: QuerySet[Row], *, after: object, size: int, order: str = "-pk"
) -> tuple[list[Row], Any]:
    """A page and the next one's `after`, or None. A deep page costs what the first does."""
    key = order.removeprefix("-")
    if after is not None:
        rows = rows.filter(**{f"{key}__{'gt' if key == order else 'lt'}": after})
    found = list(rows.order_by(order)[: size + 1])
    return found[:size], getattr(found[size - 1], key) if len(found) > size else None
