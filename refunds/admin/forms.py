"""What the dashboard's forms share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from uuid import UUID

from django import forms

from refunds.domain.errors import DeskError, InvalidInput


@contextmanager
def errors_shown_on(form: forms.BaseForm) -> Iterator[None]:
    """A refusal ends the block, and is shown beside the field that it names, or above the form."""
    try:
        yield
    except DeskError as error:
        form.add_error(error.field if error.field in form.fields else None, error.message)


def ids_from(texts: Iterable[str], *, limit: int) -> list[UUID]:
    try:
        ids = list(dict.fromkeys(map(UUID, texts)))
    except ValueError:
        raise InvalidInput("invalid", "That is not the id of a record.") from None
    if not ids:
        raise InvalidInput("required", "Tick at least one row first.")
    if len(ids) > limit:
        raise InvalidInput("too_many", f"Tick at most {limit} rows at a time.")
    return ids


def text_area(rows: int) -> forms.Textarea:
    return forms.Textarea({"rows": rows})
