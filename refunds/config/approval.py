"""The [[approval.tiers]] sections."""

from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from refunds.config.fields import Section
from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money, parse_currency
from refunds.domain.rows import Tier


class TierSettings(Section):
    currency: str
    up_to: str | None = None
    approvers: Annotated[int, Field(ge=0, le=10, strict=True)]
    daily_total: str | None = None

    @field_validator("currency")
    @classmethod
    def _known_currency(cls, currency: str) -> str:
        try:
            return parse_currency(currency)
        except InvalidInput as error:
            raise ValueError(error.message) from None

    @field_validator("up_to", "daily_total")
    @classmethod
    def _exact_amount(cls, amount: str | None, info: ValidationInfo) -> str | None:
        if amount is None or "currency" not in info.data:
            return amount
        try:
            return Money.parse(amount, info.data["currency"]).decimal
        except InvalidInput as error:
            raise ValueError(error.message) from None

    @model_validator(mode="after")
    def _automatic_approval_is_bounded(self) -> Self:
        if (self.approvers == 0) != (self.daily_total is not None):
            raise ValueError("daily_total is required with 0 approvers, and has no use with more")
        return self


class ApprovalSettings(Section):
    tiers: tuple[TierSettings, ...] = ()

    @cached_property
    def policy(self) -> tuple[Tier, ...]:
        return tuple(Tier(**tier.model_dump()) for tier in self.tiers)
