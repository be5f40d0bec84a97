"""Logs are one JSON object a line. Whatever a caller passes as `extra` becomes a field."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from pydantic import BaseModel, SecretStr
from pythonjsonlogger.core import RESERVED_ATTRS
from pythonjsonlogger.json import JsonFormatter

HIDDEN = "[hidden]"
SHORTEST_SECRET = 6  # Hiding anything shorter would garble ordinary words.
_BEARER = re.compile(r"(?<=Bearer )\S+")


def scrub(text: str) -> str:
    """The last line of defence: hides the desk's own secrets in what a library has written."""
    known = [
        settings.SECRET_KEY,
        *settings.RETIRED_SECRET_KEYS,
        settings.DATABASES["default"].get("PASSWORD") or "",
        *_secrets_in(settings.DESK_CONFIG),
    ]
    for secret in known:
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, HIDDEN)
    return _BEARER.sub(HIDDEN, text)


def _secrets_in(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield value.get_secret_value()
    elif isinstance(value, BaseModel):
        yield from _secrets_in(vars(value))
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _secrets_in(item)


class Formatter(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            "{levelname}{name}{message}",
            style="{",
            timestamp="time",
            rename_fields={"levelname": "level", "name": "logger", "exc_info": "exception"},
            reserved_attrs=[*RESERVED_ATTRS, "request"],
        )

    def add_fields(
        self, log_data: dict[str, Any], record: logging.LogRecord, message_dict: dict[str, Any]
    ) -> None:
        super().add_fields(log_data, record, message_dict)
        request = getattr(record, "request", None)
        if isinstance(request, HttpRequest):
            # A path can be a one-time link, so the log gets the route that it matched.
            route = f"/{request.resolver_match.route}" if request.resolver_match else HIDDEN
            reason = log_data["message"].partition(": /")[0]
            log_data.update(message=reason, method=request.method, route=route)
        elif record.name.startswith("waitress"):
            log_data["message"] = re.sub(r"(?s)(?<=while serving ).*", HIDDEN, log_data["message"])
        for field, value in log_data.items():
            if not isinstance(value, int | float | None):
                log_data[field] = value.isoformat() if field == "time" else scrub(str(value))
