"""Fragment's ledger: the entries that native payments post, and those that a client posts."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from refunds.simulator.dialects.base import LedgerEntry, Refusal
from refunds.simulator.dialects.fragment import documents
from refunds.simulator.wire import Json

LEDGER_KEY = "main"


class Ledger:
    def __init__(self, new_id: Callable[[], str], now: Callable[[], datetime]) -> None:
        self._new_id, self._now = new_id, now
        self.id = new_id()
        self.entries: dict[str, LedgerEntry] = {}  # By id, oldest first.
        self._history: dict[str, list[LedgerEntry]] = {}

    def is_named_by(self, match: Any) -> bool:
        return isinstance(match, dict) and (
            match.get("id") == self.id or match.get("ik") == LEDGER_KEY
        )

    def post_native(
        self, type: str, subject_id: str, payment_id: str, amount_minor: int, at: datetime
    ) -> None:
        ik, about = f"{subject_id}-{type}", {"payment_id": payment_id, "amount_minor": amount_minor}
        self._post(ik, type, "provider", posted=at, created=at, **about)

    def add(self, ik: str, entry: Json) -> Json:
        if not self.is_named_by(entry.get("ledger")):
            raise Refusal(400, "ledger_not_found", "There is no such ledger.")
        if not entry.get("type"):
            raise Refusal(400, "invalid_input", "An entry needs a type.")
        history = self._history.get(documents.check_safe(ik), [])
        # A reversal frees the key: the same request then posts anew.
        replay = bool(history) and history[-1].reverses is None
        if replay and history[-1].content != entry:
            raise Refusal(400, "ik_request_body_mismatch", "This ik has other content.")
        if not replay:
            now = self._now()
            posted = documents.instant(entry["posted"]) if entry.get("posted") else now
            self._post(ik, entry["type"], "client", posted=posted, created=now, content=entry)
        shown = _show(self._history[ik][-1])
        return {"__typename": "AddLedgerEntryResult", "isIkReplay": replay, "entry": shown}

    def reverse(self, entry_id: str) -> Json:
        if not (named := self.entries.get(entry_id)):
            raise Refusal(400, "ledger_entry_not_found", "There is no entry with this id.")
        original = self.entries.get(named.reverses or "", named)
        reversal = self.entries.get(original.reversed_by or "")
        replay = reversal is not None
        if reversal is None:
            reversal = replace(
                original,
                id=self._new_id(),
                posted_by="client",
                created=self._now(),
                amount_minor=-original.amount_minor,
                reverses=original.id,
            )
            original.reversed_by = self._append(reversal).id
        return {
            "__typename": "ReverseLedgerEntryResult",
            "isIkReplay": replay,
            "reversedLedgerEntry": _show(original),
            "reversingLedgerEntry": _show(reversal),
        }

    def page(self, _: object, first: int | None = None, filter: Json | None = None) -> Json:
        """Newest first. A reversal, and the entry that it reverses, are hidden unless asked for."""
        found: Iterable[LedgerEntry] = self.entries.values()
        if filter:
            found = self._history.get(filter["ledgerEntry"]["equalTo"]["ik"], [])
        if not (filter and filter.get("showHidden")):
            found = (each for each in found if not (each.reverses or each.reversed_by))
        return documents.connection(map(_show, reversed(list(found))), first)

    def _post(self, ik: str, type: str, posted_by: str, **fields: Any) -> LedgerEntry:
        entry = LedgerEntry(id=self._new_id(), ik=ik, type=type, posted_by=posted_by, **fields)
        return self._append(entry)

    def _append(self, entry: LedgerEntry) -> LedgerEntry:
        self.entries[entry.id] = entry
        history = self._history.setdefault(entry.ik, [])
        history.append(entry)
        entry.reversal_position = len(history)
        return entry


def _show(entry: LedgerEntry) -> Json:
    return {
        "id": entry.id,
        "ik": entry.ik,
        "isReversed": entry.reversed_by is not None,
        "reversalPosition": entry.reversal_position,
    }
