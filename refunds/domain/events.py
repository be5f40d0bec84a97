"""The types of event, and the patterns by which a reader chooses among them."""

from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase

from refunds.domain.errors import InvalidInput
from refunds.domain.evidence import Status
from refunds.domain.outside import ADOPTED, WITHDRAWN
from refunds.domain.states import State


class Topic(StrEnum):
    """What an event is about. Its type is this, a dot, and the state that was reached."""

    REFUND = "refund"
    ADJUSTMENT = "adjustment"
    OUTSIDE_REFUND = "outside_refund"


TYPES = (
    *(f"{Topic.REFUND}.{state}" for state in State),
    *(f"{Topic.ADJUSTMENT}.{state}" for state in ("recorded", "confirmed", "dismissed")),
    *(f"{Topic.OUTSIDE_REFUND}.{status}" for status in (*Status, ADOPTED, WITHDRAWN)),
)
DEFAULT_PATTERN = "refund.*"


def types_matching(patterns: Iterable[str]) -> list[str]:
    """A pattern that fits no type is refused: a misspelt one must not pass for a quiet one."""
    chosen: set[str] = set()
    for pattern in patterns:
        fitting = {each for each in TYPES if fnmatchcase(each, pattern.strip())}
        if not fitting:
            known = ", ".join(f"{topic}.*" for topic in Topic)
            message = f"No type of event fits {pattern[:70]!r}. Try one of: {known}."
            raise InvalidInput("unknown_type", message, field="type")
        chosen |= fitting
    return sorted(chosen)
