"""Reads config.toml. Loading needs no Django set-up, since the settings call it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit
from zoneinfo import available_timezones

from django.conf import settings
from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator

from refunds.config.account import AccountSettings
from refunds.config.fields import BaseUrl, Section, as_value_error
from refunds.config.sections import (
    AlertSettings,
    ApiSettings,
    ApprovalSettings,
    JournalExportSettings,
    PostingSettings,
    SigninSettings,
    Subscribers,
)
from refunds.domain.errors import InvalidInput
from refunds.domain.reasons import CODE_PATTERN, STANDARD_CODES
from refunds.providers.registry import adapter_class, provider_names

_ACCOUNT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")


def _provider_settings(section: object) -> AccountSettings:
    provider = section.get("provider") if isinstance(section, dict) else None
    if provider not in provider_names():
        raise ValueError(f"provider must be one of {', '.join(provider_names())}")
    with as_value_error():
        adapter = adapter_class(provider)
    account = adapter.settings_class.model_validate(section)
    longest = adapter.capabilities.replay_window_seconds
    if (account.replay_window_seconds or 0) > longest:
        raise ValueError(f"replay_window_seconds can be at most {longest} for this provider")
    return account


class Config(Section):
    public_url: BaseUrl | None = None
    time_zone: str = "UTC"
    reason_codes: tuple[Annotated[str, Field(pattern=CODE_PATTERN)], ...] = ()
    accounts: dict[str, Annotated[AccountSettings, BeforeValidator(_provider_settings)]] = {}
    approval: ApprovalSettings = ApprovalSettings()
    api: ApiSettings = ApiSettings()
    subscribers: Subscribers = ()
    alerts: AlertSettings = AlertSettings()
    signin: SigninSettings = SigninSettings()
    journal_export: JournalExportSettings = JournalExportSettings()
    ledger_posting: PostingSettings | None = None

    @property
    def all_reason_codes(self) -> list[str]:
        return list(dict.fromkeys([*STANDARD_CODES, *self.reason_codes]))

    @property
    def sending_accounts(self) -> list[str]:
        return sorted(name for name, each in self.accounts.items() if each.mode != "watch")

    def link(self, path: str, *, origin: str | None = None) -> str:
        return (self.public_url or origin or "http://127.0.0.1:8000") + path

    @field_validator("public_url")
    @classmethod
    def _host_alone(cls, url: str | None) -> str | None:
        if url is not None and any(urlsplit(url)[2:]):
            raise ValueError("must have no path: the desk needs a host name of its own")
        return url

    @field_validator("time_zone")
    @classmethod
    def _known_time_zone(cls, name: str) -> str:
        if name not in available_timezones():
            raise ValueError("must be an IANA time zone, such as Europe/Berlin")
        return name

    @field_validator("accounts")
    @classmethod
    def _names_fit_in_urls(cls, accounts: dict[str, AccountSettings]) -> dict[str, AccountSettings]:
        for name in accounts:
            if not _ACCOUNT_NAME.fullmatch(name):
                raise ValueError(f"the name {name[:70]!r} must be 1 to 64 letters, digits, - or _")
        return accounts

    @field_validator("approval")
    @classmethod
    def _rules_can_fit(cls, approval: ApprovalSettings, info: ValidationInfo) -> ApprovalSettings:
        """A misspelt name would turn its rule off unseen."""
        codes = (*STANDARD_CODES, *info.data.get("reason_codes", ()))
        for rule in approval.rules:
            unknown = [
                f"account {n!r}" for n in rule.accounts if n not in info.data.get("accounts", ())
            ]
            unknown += [f"reason code {code!r}" for code in rule.reason_codes if code not in codes]
            if unknown:
                raise ValueError(f"the rule {rule.name!r} names the unknown {unknown[0]}")
        return approval

    @field_validator("ledger_posting")
    @classmethod
    def _names_a_ledger(cls, posting: PostingSettings, info: ValidationInfo) -> PostingSettings:
        to = info.data.get("accounts", {}).get(posting.to)
        if to is None or not adapter_class(to.provider).capabilities.takes_postings:
            raise ValueError("to must name an account whose provider keeps a ledger")
        if to.mode == "watch":
            raise ValueError("to names an account in watch mode, to which nothing is written")
        return posting


def load(path: Path) -> Config:
    return parse(read_tables(path))


def read_tables(path: Path) -> dict[str, Any]:
    """A missing file is an empty config."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise InvalidInput("bad_config", f"{path.name} must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput("bad_config", f"{path.name} is not valid TOML: {error}.") from None


def parse(tables: dict[str, Any]) -> Config:
    try:
        return Config.model_validate(tables)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        key = "".join(f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in first["loc"])[1:]
        problem = {"extra_forbidden": "no such key", "missing": "this key is required"}.get(
            first["type"], first["msg"].removeprefix("Value error, ")
        )
        raise InvalidInput("bad_config", f"config.toml, {key}: {problem}.", field=key) from None


def current() -> Config:
    # With a dot, Django probes the value for an attribute, which pydantic is slow to deny.
    config: Config = settings.__getattr__("DESK_CONFIG")  # type: ignore[misc]
    return config


def account_settings(name: str) -> AccountSettings:
    accounts = current().accounts
    if name not in accounts:
        raise InvalidInput(
            "unknown_account",
            f"The account {name[:70]!r} is not in the config. "
            f"It has: {', '.join(accounts) or 'none'}.",
            field="account",
        )
    return accounts[name]
