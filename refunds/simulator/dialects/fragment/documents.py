"""Parses and validates GraphQL requests, each distinct document once."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice

import graphql
import orjson
from graphql import DocumentNode, FieldNode, GraphQLError, GraphQLSchema

from refunds.simulator.dialects.base import Refusal
from refunds.simulator.wire import Json, Response, json_response

INVALID = "GRAPHQL_VALIDATION_FAILED"


@cache
def schema() -> GraphQLSchema:
    return graphql.build_schema(files(__package__).joinpath("schema.graphql").read_text())


@dataclass(frozen=True, slots=True)
class Operation:
    """A valid request, with its first field picked out."""

    document: DocumentNode
    variables: Json
    field: str
    alias: str
    arguments: Json

    def run(self, root: Json) -> Response:
        result = graphql.execute_sync(schema(), self.document, root, variable_values=self.variables)
        if result.errors and not result.errors[0].path:  # The variables were bad: nothing ran.
            raise Refusal(400, INVALID, result.errors[0].message)
        return json_response(200, result.formatted)

    def check_variables(self) -> None:
        """Raise for bad variables, before a mutation has any effect."""
        self.run({})


def read_operation(body: bytes) -> Operation:
    try:
        request = orjson.loads(body)
        document, first = _parse(request["query"])
        variables = dict(request.get("variables") or {})
    except GraphQLError as error:
        raise Refusal(400, INVALID, error.message) from None
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Refusal(400, INVALID, "The body must be JSON with a query.") from None
    arguments = {
        each.name.value: graphql.value_from_ast_untyped(each.value, variables)
        for each in first.arguments or ()
    }
    alias = first.alias or first.name
    return Operation(document, variables, first.name.value, alias.value, arguments)


@lru_cache(maxsize=64)
def _parse(query: str) -> tuple[DocumentNode, FieldNode]:
    document = graphql.parse(query, max_tokens=5_000)
    for error in graphql.validate(schema(), document):
        raise error
    if not (operation := graphql.get_operation_ast(document)):
        raise GraphQLError("Send one operation.")
    first, *others = operation.selection_set.selections
    if not isinstance(first, FieldNode) or (others and operation.operation.value == "mutation"):
        raise GraphQLError("The simulator takes one mutation a request, as a plain field.")
    return document, first


def check_safe(text: object) -> str:
    if not isinstance(text, str) or not text or re.search(r"[/#:]|\{\{", text):
        raise Refusal(400, INVALID, "A SafeString is text without / # : or {{.")
    return text


def instant(text: object) -> datetime:
    try:
        parsed = datetime.fromisoformat(str(text))
    except ValueError:
        raise Refusal(400, INVALID, "A DateTime is written as in ISO 8601.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def connection(walk: Iterable[Json], first: int | None) -> Json:
    """The first nodes of a walk. A cursor is a node's id."""
    size = 20 if first is None else first
    if not 1 <= size <= 200:
        raise GraphQLError("first must be from 1 to 200.")
    nodes = list(islice(walk, size + 1))
    shown = nodes[:size]
    page = {"hasNextPage": len(nodes) > size, "endCursor": shown[-1]["id"] if shown else None}
    return {"nodes": shown, "pageInfo": page}
