"""The kinds of value that config.toml holds."""

import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, SecretStr

from refunds.domain.errors import InvalidInput
from refunds.domain.money import parse_currency

A_YEAR = 366 * 86400


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


@contextmanager
def as_value_error(prefix: str = "") -> Iterator[None]:
    """Pydantic names the key only for a ValueError. `configuration.parse` ends the sentence."""
    try:
        yield
    except InvalidInput as error:
        raise ValueError(prefix + error.message.removesuffix(".")) from None


def _currency(code: str) -> str:
    with as_value_error():
        return parse_currency(code)


def _resolve_secret(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError("must be text, or env:NAME")
    secret = value
    if value.startswith("env:"):
        name = value.removeprefix("env:")
        secret = os.environ.get(name, "")
        if not secret:
            raise ValueError(f"the environment variable {name} is not set")
    secret = secret.strip()
    if not secret or not secret.isprintable():
        raise ValueError("must be one line of text, and not empty")
    return secret


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def require_safe_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be a URL that begins with https://")
    if parts.username or parts.password:
        raise ValueError("must not hold a user name or password")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise ValueError("must use https; plain http is for loopback only")
    return url


Secret = Annotated[SecretStr, BeforeValidator(_resolve_secret)]
OneOrSeveral = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Secrets = Annotated[tuple[Secret, ...], OneOrSeveral]  # Several while one is being rotated.
Url = Annotated[str, AfterValidator(require_safe_url)]
BaseUrl = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]
Seconds = Annotated[float, Field(gt=0, le=A_YEAR, strict=True)]
Label = Annotated[str, Field(min_length=1, max_length=200)]
Currency = Annotated[str, AfterValidator(_currency)]
