"""Who must agree before a refund is sent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

MAX_NOTE_SHOWN = 300
AcceptedBy = Mapping[str, Sequence[str]]  # A concern's token to the people who accepted it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Refusal:
    """People's word against paying: a rejection, "not owed" or "paid another way"."""

    id: str
    what: str  # Who said what of which refund, with no full stop.
    note: str

    @property
    def sentence(self) -> str:
        note = " ".join(self.note.split())
        if len(note) > MAX_NOTE_SHOWN:
            note = f"{note[:MAX_NOTE_SHOWN]}…"
        return f"{self.what}: “{note}”" if note else f"{self.what}, and gave no reason."


class Tally(Protocol):
    @property
    def least_approvals(self) -> int: ...
    @property
    def approvals_needed(self) -> int: ...
    @property
    def approvals_given(self) -> int: ...


def approvals_to_replace(earlier: Iterable[Tally]) -> int:
    """A replacement never needs fewer approvers than any try before it, or than their batch."""
    return max(
        (max(t.least_approvals, t.approvals_needed, t.approvals_given) for t in earlier), default=0
    )


def concerns_seen(seen: Collection[str] | None, *, known_before: Collection[str]) -> set[str]:
    """Someone who does not say what they saw cannot have seen what their own call found."""
    return set(known_before if seen is None else seen)


def with_acceptance(
    accepted_by: AcceptedBy, tokens: Iterable[str], *, person: str
) -> dict[str, Sequence[str]]:
    return {**accepted_by, **{t: sorted({*accepted_by.get(t, ()), person}) for t in tokens}}


def is_accepted(people: Collection[str], *, approvers: int) -> bool:
    """A concern takes as many people as the refund did, and at least one."""
    return len(people) >= max(approvers, 1)
