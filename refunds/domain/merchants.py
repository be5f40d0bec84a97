"""Whose money an account's credentials move, and when that must stop the account."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["live", "test", ""]
MISSING_PAYMENTS_IN_A_ROW = 5


@dataclass(frozen=True, slots=True)
class Merchant:
    """The provider's own identity for an account. It outlasts any one key."""

    id: str
    mode: Mode = ""  # Empty where the id alone tells the two apart.

    def __str__(self) -> str:
        return f"{self.id} ({self.mode})" if self.mode else self.id


def why_merchant_is_wrong(*, known: str, shown: str, has_records: bool) -> str | None:
    """An account may change merchant only until it holds something that the provider showed."""
    if known and shown != known and has_records:
        return (
            f"Its records are those of the merchant {known}, but its settings are now those of "
            f"{shown}. Put the old settings back, and give the new merchant an account of its own."
        )
    return None


def why_second_name(*, merchant: str, first_name: str) -> str:
    return (
        f"The merchant {merchant} is already the account {first_name}, and two names would book "
        f"its refunds twice. Take this one out of the config."
    )


def suggests_another_merchant(*, was_read_before: bool, missing_in_a_row: int) -> bool:
    """Whether "no such payment" is more likely a wrong key than a mistyped id."""
    return was_read_before or missing_in_a_row >= MISSING_PAYMENTS_IN_A_ROW
