"""A month's figures. A closed month stores them as JSON, so a new field needs a default."""

from datetime import date, datetime
from uuid import UUID

from pydantic import BaseModel

from refunds.domain.identity import version_of
from refunds.domain.money import Money

# The parts of the month's page, and the figures that each shows.
_PARTS = {
    "report coverage": {"has_reports", "uncovered_days"},
    "tie-out": {"has_journal", "tie_out"},
    "roll-forward": {"roll_forward", "days"},
    "differences": {"differences", "difference_count", "open_count"},
    "exceptions": {"listings"},
}


class RollForward(BaseModel):
    """Dated by when the desk learned. Unresolved is sending, unknown or pending."""

    opening: Money
    sent: Money
    succeeded: Money
    failed: Money
    closing: Money
    came_back: Money  # After it had succeeded.


class Difference(BaseModel):
    """One provider refund, and its net movement in the month by each of the three records."""

    provider_id: str
    reference: str
    refund_id: UUID | None
    case_id: UUID | None
    desk: Money
    provider: Money | None
    journal: Money | None
    why: str
    is_explained: bool


class TieOut(BaseModel):
    """Net of what came back. None: this account has no such record."""

    desk: Money
    provider: Money | None
    journal: Money | None
    # The provider's total less the books' is these two together.
    explained: Money
    unexplained: Money


class Day(BaseModel):
    day: date
    succeeded: int = 0
    unknown: int = 0
    failed: int = 0


class Remark(BaseModel):
    at: datetime
    text: str
    refund_id: UUID | None = None
    case_id: UUID | None = None
    points_back_to: date | None = None


class Listing(BaseModel):
    title: str
    count: int
    first: list[Remark]


class Figures(BaseModel):
    has_reports: bool
    has_journal: bool
    uncovered_days: list[date]
    roll_forward: list[RollForward]
    tie_out: list[TieOut]
    differences: list[Difference]  # The first of them; those that are open come first.
    difference_count: int
    open_count: int
    days: list[Day]
    listings: list[Listing]

    @property
    def ties_out(self) -> bool:
        return not self.open_count and not self.uncovered_days

    @property
    def version(self) -> str:
        """Part by part, so that a later reader can tell which of them have changed."""
        parts = (self.model_dump(mode="json", include=names) for names in _PARTS.values())
        return " ".join(map(version_of, parts))

    def changed_since(self, version: str) -> list[str]:
        now = zip(_PARTS, self.version.split(), strict=True)
        return [part for part, current in now if current not in version.split()]
