"""The sections of config.toml, other than the accounts."""

import hashlib
import re
from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    SecretStr,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from refunds.config.approval_rules import LimitSettings, RuleSettings
from refunds.config.fields import (
    Currency,
    Label,
    OneOrSeveral,
    Seconds,
    Secret,
    Secrets,
    Section,
    Url,
    as_value_error,
    is_loopback,
    require_safe_url,
)
from refunds.domain.approval_rules import Rule
from refunds.domain.events import DEFAULT_PATTERN, types_matching
from refunds.domain.limits import Limit
from refunds.domain.money import Money
from refunds.domain.rows import Tier

_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2,4}={0,2}")
_ADDRESS = re.compile(r"[A-Za-z0-9.!#$%&'*+/=?^_{|}~-]+@[A-Za-z0-9.-]+")
Fact = Literal["amount", "currency", "account", "reference", "payment", "provider_refund_id"]


class TierSettings(Section):
    currency: Currency
    up_to: str | None = None
    approvers: Annotated[int, Field(ge=0, le=10, strict=True)]
    daily_total: str | None = None

    @field_validator("up_to", "daily_total")
    @classmethod
    def _exact_amount(cls, amount: str | None, info: ValidationInfo) -> str | None:
        if amount is None or "currency" not in info.data:
            return amount
        with as_value_error():
            return Money.parse(amount, info.data["currency"]).decimal

    @model_validator(mode="after")
    def _automatic_approval_is_bounded(self) -> Self:
        if (self.approvers == 0) != (self.daily_total is not None):
            raise ValueError("daily_total is required with 0 approvers, and has no use with more")
        return self


class ApprovalSettings(Section):
    tiers: tuple[TierSettings, ...] = ()
    rules: tuple[RuleSettings, ...] = ()
    limits: tuple[LimitSettings, ...] = ()

    @cached_property
    def all_rules(self) -> tuple[Rule, ...]:
        return tuple(each.rule() for each in self.rules)

    @cached_property
    def all_limits(self) -> tuple[Limit, ...]:
        return tuple(dict.fromkeys(each.limit() for each in self.limits))

    @cached_property
    def policy(self) -> tuple[Tier, ...]:
        return tuple(Tier(**tier.model_dump()) for tier in self.tiers)


class OidcSettings(Section):
    issuer: Url
    client_id: Label
    client_secret: Secret
    name: Label = "single sign-on"
    # For an issuer that sends no email_verified claim and lets nobody choose their own address.
    trust_email: StrictBool = False


class SigninSettings(Section):
    require_second_factor: StrictBool = True
    session_hours: Annotated[float, Field(gt=0, le=720, strict=True)] = 12
    oidc: OidcSettings | None = None


class ApiSettings(Section):
    requests_per_second: Annotated[int, Field(ge=1, strict=True)] = 1000


class SubscriberSettings(Section):
    url: Url
    secret: Secrets
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")] | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=60, strict=True)] = 15
    events: Annotated[tuple[str, ...], Field(min_length=1)] = (DEFAULT_PATTERN,)

    @field_validator("events")
    @classmethod
    def _each_fits_a_type(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        with as_value_error():
            types_matching(patterns)
        return patterns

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


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text))


def _address(text: str) -> str:
    if not is_address(text):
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
    to: Annotated[tuple[Address, ...], OneOrSeveral, Field(min_length=1)]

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
    reminder_seconds: Seconds = 24 * 3600  # How long an approval may wait before a reminder.


class JournalExportSettings(Section):
    account_codes: dict[Label, Label] = {}  # From an account's name in the journal.
    xero_tax_rate: Label = "Tax Exempt"
    netsuite_subsidiary: Label | None = None


class PostingSettings(Section):
    to: Label  # The account whose ledger takes the entries.
    refund_type: Label
    reversal_type: Label
    # The entry types' parameters, and the fact that fills each.
    parameters: dict[str, Fact] = {"amount": "amount", "currency": "currency"}
