"""What a person's call to close a case means. They agree only to what they have seen."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto

from refunds.domain.states import spoken


@dataclass(frozen=True, slots=True)
class Proposal:
    by: str
    resolution: str
    note: str

    def __str__(self) -> str:
        return f"{self.by} proposes to close it as {spoken(self.resolution)}"


class Meaning(Enum):
    PROPOSES = auto()
    AGREES = auto()
    REPEATS = auto()
    OUT_OF_DATE = auto()  # The person may not know how the case stands. Nothing is decided.


def meaning_of(
    call: Proposal,
    *,
    waiting: Proposal | None,
    has_seen: bool | None,
    may_propose: bool,
    withdrawn_by: Collection[str],
) -> Meaning:
    """`has_seen` is whether the person saw the case as it is now, or None if they do not say.

    `withdrawn_by` are those who turned down earlier proposals on this case.
    """
    if waiting is None:
        # With no note, this may be meant as agreement to a proposal that has gone.
        may_mean_agreement = bool(withdrawn_by) and not call.note
        is_current = not may_mean_agreement if has_seen is None else has_seen
        return Meaning.PROPOSES if is_current else Meaning.OUT_OF_DATE
    if call.resolution not in ("", waiting.resolution):
        return Meaning.OUT_OF_DATE
    if call.by == waiting.by:
        return Meaning.REPEATS if call.note in ("", waiting.note) else Meaning.OUT_OF_DATE
    if has_seen is None:
        quotes_it = bool(call.note) and call.note == waiting.note
        may_mean_another = any(name != call.by for name in withdrawn_by)
        may_be_a_rival = may_propose and bool(call.note)
        has_seen = quotes_it or not (may_mean_another or may_be_a_rival)
    return Meaning.AGREES if has_seen else Meaning.OUT_OF_DATE
