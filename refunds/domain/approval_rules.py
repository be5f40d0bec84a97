"""One [[approval.rules]] section: which refunds it fits, and whose approval it asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from refunds.domain.money import Money


class Terms(Protocol):
    """What a rule reads of a refund, or of a file's row that would become one."""

    account_id: str
    reason_code: str
    currency: str
    amount_minor: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """A condition that is empty always fits."""

    name: str
    approvers: int
    accounts: tuple[str, ...] = ()
    reason_codes: tuple[str, ...] = ()
    currency: str | None = None
    over: Money | None = None
    named: tuple[str, ...] = ()  # User names. At least one approval must be theirs.

    def fits(self, refund: Terms, ahead: Iterable[Terms] = ()) -> bool:
        """Those `ahead` on its payment count towards `over`, so that splitting dodges nothing."""
        total = sum(each.amount_minor for each in (refund, *ahead) if self._is_about(each))
        return self._is_about(refund) and (self.over is None or total > self.over.minor)

    def _is_about(self, refund: Terms) -> bool:
        return (
            (not self.accounts or refund.account_id in self.accounts)
            and (not self.reason_codes or refund.reason_code in self.reason_codes)
            and self.currency in (None, refund.currency)
        )

    def is_met_by(self, user_names: Iterable[str]) -> bool:
        given = {name.lower() for name in user_names}
        return not self.named or any(name.lower() in given for name in self.named)

    @property
    def sentence(self) -> str:
        people = "1 approver" if self.approvers == 1 else f"{self.approvers} approvers"
        who = f", who must include {' or '.join(self.named)}" if self.named else ""
        if self.named and self.approvers == 1:
            people, who = f"the approval of {' or '.join(self.named)}", ""
        return f"The rule “{self.name}” asks for {people}{who}."


def fitting(
    rules: Iterable[Rule], refund: Terms, *, ahead: Sequence[Terms], earlier: Sequence[Terms]
) -> list[Rule]:
    """Those that fit it or an earlier try, so that no replacement or correction sheds one."""
    return [rule for rule in rules if rule.fits(refund, ahead) or any(map(rule.fits, earlier))]
