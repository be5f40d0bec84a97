"""What every [accounts.NAME] section holds. An adapter's settings add its provider's own keys."""

from typing import Annotated, Literal

from pydantic import Field

from refunds.config.fields import A_YEAR, BaseUrl, Label, Seconds, Secrets, Section


class MethodAccounts(Section):
    """Where the money of an adjustment comes from, or goes."""

    bank_transfer: Label = "Bank"
    store_credit: Label = "Store credit"
    other: Label = "Suspense"


class AccountSettings(Section):
    provider: str
    base_url: BaseUrl
    webhook_secret: Secrets = ()
    mode: Literal["sole", "shared", "watch"] = "sole"
    call_timeout_seconds: Annotated[Seconds, Field(le=300)] = 30
    replay_window_seconds: Annotated[float, Field(ge=0, le=A_YEAR, strict=True)] | None = None
    recheck_seconds: tuple[Seconds, ...] = Field((5, 30, 120, 600, 3600, 21600), min_length=1)
    quiet_period_seconds: Annotated[float, Field(ge=0, le=A_YEAR, strict=True)] = 86400
    requests_per_second: Annotated[float, Field(ge=0.1, le=1_000_000, strict=True)] = 20
    sweep_seconds: Seconds | None = None  # Default: by what the provider's lists cost.
    unsent_overdue_seconds: Seconds = 3600
    pending_overdue_seconds: Seconds = 3 * 86400
    fetch_reports: Annotated[bool, Field(strict=True)] = True
    refunds_account: Label = "Refunds"
    clearing_account: Label | None = None  # Default: "NAME clearing".
    payable_account: Label = "Refunds payable"
    receivable_account: Label = "Refunds receivable"
    fees_account: Label = "Payment fees"
    exchange_account: Label = "Exchange differences"
    write_off_account: Label = "Bad debts"
    method_accounts: MethodAccounts = MethodAccounts()
