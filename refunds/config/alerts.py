import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from refunds.config.fields import Label, Seconds, Secret, Section, is_loopback, require_safe_url

_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_{|}~-]+@[A-Za-z0-9.-]+")


def _address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise ValueError("must be one email address, such as finance@shop.example")
    return text


def _secret_url(url: SecretStr) -> SecretStr:
    try:
        require_safe_url(url.get_secret_value())
    except ValueError:  # Its own message can quote part of the URL.
        raise ValueError("must be an https URL with no user name; http is for loopback") from None
    return url


Address = Annotated[str, AfterValidator(_address)]


class EmailSettings(Section):
    host: Label
    port: Annotated[int, Field(ge=1, le=65535, strict=True)] | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    username: Label | None = None
    password: Secret | None = None
    sender: Address
    to: Annotated[
        tuple[Address, ...],
        BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
        Field(min_length=1),
    ]

    @model_validator(mode="after")
    def _password_is_protected(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.password and self.security == "none" and not is_loopback(self.host):
            raise ValueError('a password needs security = "starttls" or "tls"')
        return self


class WebhookSettings(Section):
    url: Annotated[Secret, AfterValidator(_secret_url)]


class AlertSettings(Section):
    email: EmailSettings | None = None
    webhook: WebhookSettings | None = None
    gather_seconds: Seconds = 60  # A first thing waits this long, for others to join it.
    gap_seconds: Seconds = 300  # The least time between two messages.
    window_warning_seconds: Seconds = 4 * 3600
