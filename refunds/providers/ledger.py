"""An outside ledger to which the desk's journal can be copied. A posting never moves money."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from refunds.domain.evidence import AccountFault, FailedLookup, Outcome


@dataclass(frozen=True, slots=True, kw_only=True)
class LedgerEntry:
    """Store it before posting, and post it unchanged: other content under its key is refused."""

    key: str
    type: str  # An entry type of the ledger's own schema.
    parameters: Mapping[str, str]
    posted: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class PostedEntry:
    """The first entry under a key, even if somebody has reversed it in the ledger since."""

    id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Posting:
    outcome: Outcome  # As with a refund, it speaks for this call alone.
    detail: str = ""
    entry: PostedEntry | None = None  # Present exactly when the outcome is MADE.
    replayed: bool = False  # The entry was there before this call.
    fault: AccountFault | None = None
    retry_after_seconds: float | None = None


class Ledger(ABC):
    @abstractmethod
    def find(self, key: str) -> PostedEntry | FailedLookup | None:
        """What was ever posted under this key, reversed entries included. The list may lag."""

    @abstractmethod
    def post(self, entry: LedgerEntry) -> Posting:
        """Post unless `find` shows the key. Call it again after UNKNOWN or NOT_SENT.

        To undo an entry, post its opposite under a key of its own.
        """
