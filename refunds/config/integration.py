"""The settings of the API, and of the systems that hear from the desk."""

import hashlib
import re
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, field_validator

from refunds.config.fields import Secrets, Section, Url

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}")


class ApiSettings(Section):
    requests_per_second: Annotated[int, Field(ge=1, strict=True)] = 1000


class SubscriberSettings(Section):
    url: Url
    secret: Secrets
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")] | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=60, strict=True)] = 15

    @field_validator("secret")
    @classmethod
    def _can_sign(cls, secrets: tuple[SecretStr, ...]) -> tuple[SecretStr, ...]:
        keys = [secret.get_secret_value().removeprefix("whsec_") for secret in secrets]
        if not keys or not all(map(_BASE64.fullmatch, keys)):
            raise ValueError("must be whsec_ and then base64, as from: openssl rand -base64 32")
        return secrets

    @property
    def identity(self) -> str:
        """Safe to show, which the URL is not: its path or query may be a secret."""
        host = re.sub(r"[^a-z0-9]+", "-", urlsplit(self.url).hostname or "").strip("-")
        return self.name or f"{host}-{hashlib.sha256(self.url.encode()).hexdigest()[:8]}"


def _each_once(subscribers: tuple[SubscriberSettings, ...]) -> tuple[SubscriberSettings, ...]:
    if len({each.identity for each in subscribers}) < len(subscribers):
        raise ValueError("two have the same name, or the same url and no name")
    return subscribers


Subscribers = Annotated[tuple[SubscriberSettings, ...], AfterValidator(_each_once)]
