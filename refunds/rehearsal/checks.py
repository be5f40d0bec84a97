"""The evidence table, and the rows that `rehearse` and `demo --check` both measure."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from uuid import UUID

from reconciliation.verify.invariants import find_breaches
from refunds.domain.journal import AT_PROVIDER
from refunds.domain.rows import Capabilities
from refunds.domain.states import State
from refunds.models import Event, JournalEntry


@dataclass(frozen=True)
class Check:
    name: str
    expected: object
    measured: object
    note: str = ""

    @property
    def holds(self) -> bool:
        return self.expected == self.measured


@dataclass(frozen=True)
class NotTestable:
    name: str
    why: str


Row = Check | NotTestable


def doubt(name: str, refund_id: UUID) -> Check:
    """With no reply, the desk must have taken the refund for neither made nor failed."""
    states = Event.objects.filter(refund=refund_id).order_by("pk").values_list("state", flat=True)
    return Check(name, State.UNKNOWN, dict(pairwise(states)).get(State.SENDING))


def replay(
    capabilities: Capabilities, *, first_id: object, replay_id: object, replayed: object
) -> Iterator[Check]:
    if marker := capabilities.replay_marker:
        yield Check("Replay marker", f"{marker}: true", f"{marker}: {json.dumps(replayed)}")
    yield Check("Refund identity", first_id, replay_id)


def journal(capabilities: Capabilities, refund_id: UUID) -> Check:
    """For a refund that has succeeded."""
    booked = JournalEntry.objects.filter(refund=refund_id, kind__in=AT_PROVIDER).count()
    return Check("Entries in the desk's journal", 0 if capabilities.keeps_own_ledger else 1, booked)


def breaches() -> Check:
    return Check("Breaches that `verify` finds", 0, len(list(find_breaches())))


def table(
    parts: Iterable[tuple[str, Iterable[Row]]], *, held: str = "held", failed: str = "FAILED"
) -> str:
    """Each part is a title and its rows. All share their columns."""

    def cells(row: Row) -> tuple[str, ...]:
        if isinstance(row, NotTestable):
            return row.name, "-", "-", f"not testable here: {row.why}"
        result = (held if row.holds else failed) + (f": {row.note}" if row.note else "")
        return row.name, str(row.expected), str(row.measured), result

    head = ("Check", "Expected", "Measured", "Result")
    shown = [(title, [cells(row) for row in rows]) for title, rows in parts]
    columns = zip(head, *(row for _, rows in shown for row in rows), strict=True)
    widths = [max(map(len, column)) for column in columns]

    def line(row: tuple[str, ...]) -> str:
        return "  " + "  ".join(map(str.ljust, row, widths)).rstrip()

    return "\n".join("\n".join([title, *map(line, [head, *rows]), ""]) for title, rows in shown)
