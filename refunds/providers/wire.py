"""Reading a provider's JSON exactly. A value of another type or scale is refused, never guessed."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from refunds.domain.errors import InvalidInput
from refunds.domain.money import EXPONENTS, MAX_MINOR_UNITS, Money

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f]")


class Unreadable(Exception):
    """Says what is wrong in our own words, and never quotes the provider's."""


def plain(text: str, limit: int = 500) -> str:
    return _CONTROL_CHARACTERS.sub(" ", text[:limit])


def _in_our_era(moment: datetime) -> datetime:
    if not 1970 <= moment.year < 3000:
        raise ValueError("out of range")
    return moment


Id = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]+$", max_length=255)]
Word = Annotated[str, AfterValidator(lambda text: plain(text, 100))]
Text = Annotated[str, AfterValidator(lambda text: plain(text, 255))]
Instant = Annotated[AwareDatetime, Field(strict=False), AfterValidator(_in_our_era)]
UnixTime = Annotated[int, Field(ge=0, lt=2**34)]


def from_unix(seconds: int | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


class Wire(BaseModel):
    """The fields that we use of a provider's object. Others are ignored."""

    model_config = ConfigDict(strict=True)

    @classmethod
    def read(cls, value: Any) -> Self:
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"][:4])) or "its content"
            raise Unreadable(f"{place} is missing or not as documented") from None

    @classmethod
    def read_if_valid(cls, content: bytes) -> Self | None:
        try:
            return cls.model_validate_json(content)
        except ValidationError:
            return None


@dataclass(frozen=True, slots=True)
class Units:
    """A provider's integer amounts, whose exponents are not always those of ISO 4217."""

    label: str
    exponents: Mapping[str, int] = field(default_factory=dict)
    multiples: Mapping[str, int] = field(default_factory=dict)

    def write(self, money: Money) -> int:
        iso = EXPONENTS[money.currency]
        own = self.exponents.get(money.currency, iso)
        multiple = self.multiples.get(money.currency, 1)
        value, rest = divmod(money.minor * 10**own, 10**iso)
        if rest or value % multiple:
            step = Money(multiple * 10**iso // 10**own, money.currency)
            raise InvalidInput(
                "invalid_amount",
                f"{self.label} takes {money.currency} only in multiples of {step.decimal}, "
                f"so it cannot refund exactly {money.decimal}.",
                field="amount",
            )
        return int(value)

    def read(self, value: int, currency: str) -> Money:
        code = currency.upper()
        if code not in EXPONENTS:
            raise Unreadable("its currency is not in ISO 4217")
        iso = EXPONENTS[code]
        minor, rest = divmod(value * 10**iso, 10 ** self.exponents.get(code, iso))
        if rest or not 0 <= minor <= MAX_MINOR_UNITS:
            raise Unreadable(f"its amount is not one that {code} can have")
        return Money(minor, code)
