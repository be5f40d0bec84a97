"""The kinds of case, and which of them people may close."""

from dataclasses import dataclass
from enum import StrEnum


class CaseKind(StrEnum):
    UNKNOWN = "unknown"
    OVERDUE = "overdue"
    FAILED = "failed"
    LATE_FAILURE = "late_failure"
    HELD = "held"
    DUPLICATE = "duplicate"
    MISMATCH = "mismatch"
    OUTSIDE_REFUND = "outside_refund"
    DISPUTE = "dispute"
    UNMATCHED_REPORT_ROW = "unmatched_report_row"
    MISSING_FROM_REPORT = "missing_from_report"
    ACCOUNT = "account"


class Resolution(StrEnum):
    ENDED = "ended"  # By the desk: the condition no longer holds.
    REVIEWED = "reviewed"
    PAID_ANOTHER_WAY = "paid_another_way"
    NOT_OWED = "not_owed"


@dataclass(frozen=True, slots=True)
class ByHand:
    people: int
    resolutions: tuple[Resolution, ...] = (Resolution.REVIEWED,)


STILL_OWED = (CaseKind.FAILED, CaseKind.LATE_FAILURE)
_WRITTEN_OFF = ByHand(2, (Resolution.PAID_ANOTHER_WAY, Resolution.NOT_OWED))

# A kind that is absent closes only when its condition ends.
CLOSABLE_BY_HAND: dict[str, ByHand] = {
    CaseKind.FAILED: _WRITTEN_OFF,
    CaseKind.LATE_FAILURE: _WRITTEN_OFF,
    CaseKind.DUPLICATE: ByHand(2),
    CaseKind.MISMATCH: ByHand(2),
    CaseKind.OUTSIDE_REFUND: ByHand(1),
    CaseKind.DISPUTE: ByHand(1),
    CaseKind.UNMATCHED_REPORT_ROW: ByHand(1),
    CaseKind.MISSING_FROM_REPORT: ByHand(1),
}
