"""What every endpoint is made of: its right, its input, its reply and its part of the schema."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param
from rest_framework.viewsets import ViewSet

from refunds.api.access import needs
from refunds.api.parsing import Input, body_of, query_of
from refunds.domain import rights
from refunds.domain.errors import InvalidInput
from refunds.models import User
from refunds.queries.rows import keyset_page

Row = TypeVar("Row", bound=Model)
Reply = serializers.Serializer[Any]
PAGE_SIZE = 50
MAX_PAGE_SIZE = 500


class ErrorDetail(Reply):
    code = serializers.CharField(help_text="Stable: match on this.")
    message = serializers.CharField(help_text="A sentence that names the cause.")
    field = serializers.CharField(allow_null=True)


class Error(Reply):
    error = ErrorDetail()


_REFUSALS = {
    400: "Bad input.",
    401: "No valid token.",
    403: "Not this person.",
    404: "No such record.",
    429: "Too many requests.",
    503: "The database does not answer. Send the same request again.",
}
_POST_REFUSALS = {409: "Not in this state.", 413: "The body is too large.", 415: "Not JSON."}


def endpoint(
    right: rights.Right,
    *,
    reply: type[Reply],
    body: type[Input] | None = None,
    query: type[Input] = Input,
    statuses: Sequence[int] = (200,),
) -> Callable[[Callable[..., Any]], Any]:
    """A POST names its `body`, which is `Input` where it takes none.

    A handler other than list, create and retrieve is at its own name, under one record's path.
    The handler gets the parsed fields as keywords. It returns what `reply` presents, or a pair of
    that and the status. Its docstring's first line is the summary in the schema.
    """

    def decorate(handler: Callable[..., Any]) -> Any:
        @needs(right)
        @functools.wraps(handler)
        def handle(view: ViewSet, request: Request, **path: Any) -> Response:
            fields = query.parse(query_of(request)) | (body.parse(body_of(request)) if body else {})
            result = handler(view, **path, **fields)
            subject, status = result if isinstance(result, tuple) else (result, statuses[0])
            return Response(reply(subject).data, status, headers={"Cache-Control": "no-store"})

        if (name := handler.__name__) not in ("list", "create", "retrieve"):
            path = name.replace("_", "-")
            action(["post" if body else "get"], detail=True, url_path=path)(handle)
        refusals = _REFUSALS | (_POST_REFUSALS if body else {})
        who = "any but monitor" if right == rights.READ_REFUNDS else " or ".join(right.roles)
        summary, _, details = (inspect.getdoc(handler) or "").partition("\n")
        return extend_schema(
            summary=summary.removesuffix("."),
            description=f"{details}\n\nRole: {who}.".strip(),
            request=None if body is Input else body,
            parameters=[] if query is Input else [query],
            responses={
                **{s: OpenApiResponse(reply, "Made." if s == 201 else "Done.") for s in statuses},
                **{status: OpenApiResponse(Error, why) for status, why in refusals.items()},
            },
        )(handle)

    return decorate


class SizedQuery(Input):
    limit = serializers.IntegerField(min_value=1, max_value=MAX_PAGE_SIZE, default=PAGE_SIZE)


class PageQuery(SizedQuery):
    cursor = serializers.UUIDField(required=False, help_text="Comes with `next`.")


@functools.cache
def page_of(item: type[Reply]) -> type[Reply]:
    fields = {"results": item(many=True), "next": serializers.CharField(allow_null=True)}
    return type(f"{item.__name__.removesuffix('Reply')}Page", (serializers.Serializer,), fields)


class Endpoints(ViewSet):
    http_method_names = ["get", "head", "post"]
    lookup_url_kwarg = "id"
    lookup_value_converter = "uuid"

    @property
    def actor(self) -> User:
        user: User = self.request.user  # type: ignore[assignment]
        return user

    def page(self, rows: QuerySet[Row], *, limit: int, cursor: object = None) -> dict[str, Any]:
        """Newest first."""
        found, after = keyset_page(rows, after=cursor, size=limit)
        return {"results": found, "next": self.link("cursor", after)}

    def link(self, parameter: str, value: object) -> str | None:
        here = self.request.build_absolute_uri()
        return None if value is None else replace_query_param(here, parameter, str(value))


def existing(model: type[Model]) -> Callable[[str], None]:
    """A filter's validator: a misspelt name must not pass for one with no records."""
    kind = str(model._meta.verbose_name)

    def validate(name: str) -> None:
        if not (name.isprintable() and model._default_manager.filter(pk=name).exists()):
            raise InvalidInput(f"unknown_{kind}", f"There is no {kind} {name[:70]!r}.", field=kind)

    return validate


def awaiting_answer(rows: QuerySet[Row], is_open: bool | None) -> QuerySet[Row]:
    """The filter `open`, for what a second person confirms or dismisses."""
    if is_open is None:
        return rows
    return (rows.filter if is_open else rows.exclude)(confirmed_at=None, dismissed_at=None)
