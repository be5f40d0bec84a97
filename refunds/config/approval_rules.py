"""[[approval.rules]] and [[approval.limits]]."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from refunds.config.fields import Currency, Label, OneOrSeveral, Section, as_value_error
from refunds.domain.approval_rules import Rule
from refunds.domain.limits import Limit
from refunds.domain.money import Money


def _money(key: str, amount: str | None, currency: str | None) -> Money | None:
    if amount is None:
        return None
    if currency is None:
        raise ValueError(f"{key} needs a currency")
    with as_value_error(f"{key}: "):
        return Money.parse(amount, currency)


# An empty list would read as "none", and act as "any".
Names = Annotated[tuple[Label, ...], OneOrSeveral, Field(min_length=1)]


class RuleSettings(Section):
    name: Label
    accounts: Names = ()
    reason_codes: Names = ()
    currency: Currency | None = None
    over: str | None = None
    approvers: Annotated[int, Field(ge=1, le=10, strict=True)]
    named: Annotated[Names, Field(alias="from")] = ()

    @model_validator(mode="after")
    def _amount_is_exact(self) -> Self:
        _money("over", self.over, self.currency)
        return self

    def rule(self) -> Rule:
        over = _money("over", self.over, self.currency)
        return Rule(**self.model_dump(exclude={"over"}), over=over)


class LimitSettings(Section):
    per: Literal["requester", "customer"]
    days: Annotated[int, Field(ge=1, le=3660, strict=True)]
    currency: Currency | None = None
    total: str | None = None
    count: Annotated[int, Field(ge=1, strict=True)] | None = None

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.total is None) == (self.count is None):
            raise ValueError("give either total or count; for both, write two limits")
        _money("total", self.total, self.currency)
        return self

    def limit(self) -> Limit:
        total = _money("total", self.total, self.currency)
        return Limit(**self.model_dump(exclude={"total"}), total=total)
