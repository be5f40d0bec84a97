"""Reads a request's body and query strictly: nothing is coerced, and nothing is ignored."""

import json
import math
from collections import Counter
from typing import Any

from django.http import HttpRequest
from rest_framework import exceptions, serializers
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.request import Request

from refunds.api.errors import TooLarge
from refunds.domain.errors import InvalidInput

MAX_BODY_BYTES = 256 * 1024
OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class Text(serializers.CharField):
    """A JSON string. Services trim it, and say whether it may be empty."""

    default_error_messages = {"invalid": "Must be a string, in quotes."}

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"allow_blank": True, "trim_whitespace": False, **options})

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return data


class Input(serializers.Serializer[Any]):
    """A body or a query. A null optional field counts as left out, unless it is in `nullable`."""

    aliases: dict[str, str] = {}
    nullable: tuple[str, ...] = ()

    @classmethod
    def parse(cls, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        given = _once_each([(cls.aliases.get(name, name), value) for name, value in pairs])
        form = cls(data=given)
        for name in given:
            if name not in form.fields:
                known = ", ".join(form.fields) or "none"
                message = f"There is no field {name[:70]!r}. This call takes: {known}."
                raise InvalidInput("unknown_field", message, field=name[:70])
        if not form.is_valid():
            name, problems = next(iter(form.errors.items()))
            while isinstance(problems, dict | list):
                problems = next(iter(problems.values() if isinstance(problems, dict) else problems))
            code = "required" if problems.code in ("required", "null") else "invalid"
            raise InvalidInput(code, f"{name}: {problems[-200:]}", field=name)
        values = form.validated_data.items()
        return {name: value for name, value in values if value is not None or name in cls.nullable}


def query_of(request: Request) -> list[tuple[str, Any]]:
    pairs = request.query_params.lists()
    return [(name, value) for name, values in pairs for value in values if value]


def body_of(request: Request) -> list[tuple[str, Any]]:
    raw = _read(request._request)
    if not raw.strip():
        return []
    if request.content_type.partition(";")[0].strip().lower() != "application/json":
        message = "Send the body as JSON, with the header Content-Type: application/json."
        raise exceptions.UnsupportedMediaType("", message)
    try:
        body = json.loads(
            raw, object_pairs_hook=_once_each, parse_float=_finite, parse_constant=_finite
        )
    except RecursionError:
        raise InvalidInput("too_deep", "The body nests too deeply.") from None
    except ValueError as error:
        raise InvalidInput("invalid_json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict | None):
        raise InvalidInput("invalid_json", "The body must be a JSON object.")
    return list((body or {}).items())


def _read(request: HttpRequest) -> bytes:
    try:
        raw: bytes = request.read(MAX_BODY_BYTES + 1)
    except OSError:
        raise InvalidInput("invalid_json", "The body was cut off.") from None
    if len(raw) > MAX_BODY_BYTES:
        raise TooLarge(f"The body is over {MAX_BODY_BYTES} bytes.")
    return raw


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        name = Counter(name for name, _ in pairs).most_common(1)[0][0][:70]
        raise InvalidInput("repeated_field", f"The field {name!r} is given twice.", field=name)
    return fields


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return number


class FirstRenderer(DefaultContentNegotiation):
    """Each call has one format, whatever the Accept header asks for."""

    def select_renderer(self, request: Any, renderers: Any, format_suffix: Any = None) -> Any:
        return renderers[0], renderers[0].media_type
