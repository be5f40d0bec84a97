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


def why_new_name(*, merchant: str, former_name: str, name: str) -> str:
    return (
        f"The merchant {merchant} is already the account {former_name}, which has left the config "
        f"with all that was paid and refused. Stop the desk, and run: refund-desk rename_account "
        f"{former_name} {name}"
    )


def is_another_accounts(problem: str) -> bool:
    """For the two problems above. A request there would keep its reference from the right one."""
    return " is already the account " in problem


def suggests_another_merchant(*, was_read_before: bool, missing_in_a_row: int) -> bool:
    """Whether "no such payment" is more likely a wrong key than a mistyped id."""
    return was_read_before or missing_in_a_row >= MISSING_PAYMENTS_IN_A_ROW
