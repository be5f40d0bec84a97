"""Fragment's ledger: the entries that native payments post, and those that a client posts."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any

from graphql import GraphQLError

from refunds.simulator.dialects.base import LedgerEntry, Refusal
from refunds.simulator.dialects.fragment import documents
from refunds.simulator.dialects.fragment.documents import timestamp
from refunds.simulator.wire import Json

LEDGER_KEY = "main"


class Ledger:
    def __init__(self, new_id: Callable[[], str], now: Callable[[], datetime]) -> None:
        self._new_id, self._now = new_id, now
        self.id = new_id()
        self.entries: list[LedgerEntry] = []
        self._index: dict[str, int] = {}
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
        shown = self.show(self._history[ik][-1])
        return {"__typename": "AddLedgerEntryResult", "isIkReplay": replay, "entry": shown}

    def reverse(self, entry_id: str) -> Json:
        if not (named := self._by_id(entry_id)):
            raise Refusal(400, "ledger_entry_not_found", "There is no entry with this id.")
        original = self._by_id(named.reverses) or named
        reversal = self._by_id(original.reversed_by)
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
            "reversedLedgerEntry": self.show(original),
            "reversingLedgerEntry": self.show(reversal),
        }

    def find(self, match: Json) -> LedgerEntry | None:
        if match.get("id"):
            return self._by_id(match["id"])
        history = self._history.get(str(match.get("ik")))
        if history and self.is_named_by(match.get("ledger")) and not history[-1].reverses:
            return history[-1]
        return None

    def page(
        self, _: object, first: int | None = None, after: str | None = None, filter: Any = None
    ) -> Json:
        if after is not None and after not in self._index:
            raise GraphQLError("The cursor is not valid.")
        start, size = self._index[after] if after else len(self.entries), documents.page_size(first)
        walk = (self.entries[index] for index in self._candidates(filter or {}, start))
        kept = (self.show(entry) for entry in walk if _passes(entry, filter or {}))
        return documents.connection(kept, size, after)

    def show(self, entry: LedgerEntry) -> Json:
        reversal, original = self._by_id(entry.reversed_by), self._by_id(entry.reverses)
        history = self._history[entry.ik]
        return {
            "id": entry.id,
            "ik": entry.ik,
            "type": entry.type,
            "typeVersion": entry.content.get("typeVersion") or 1,
            "description": entry.content.get("description"),
            "parameters": entry.content.get("parameters"),
            "tags": entry.content.get("tags") or [],
            "posted": timestamp(entry.posted),
            "created": timestamp(entry.created),
            "hidden": bool(reversal or original),
            "isReversal": original is not None,
            "isReversed": reversal is not None,
            "reversalPosition": entry.reversal_position,
            "reversedAt": reversal and timestamp(reversal.created),
            "reversedBy": lambda _: reversal and self.show(reversal),
            "reverses": lambda _: original and self.show(original),
            "reversalHistory": lambda _: documents.connection(
                map(self.show, history), len(history), None
            ),
        }

    def _candidates(self, wanted: Json, before: int) -> Iterable[int]:
        """Indexes, newest first. A filter that names entries spares the walk through all."""
        named = wanted.get("ledgerEntry") or {}
        names = [named["equalTo"]] if named.get("equalTo") else named.get("in")
        if names is None:
            return range(before - 1, -1, -1)
        ids = {name.get("id") for name in names} | {
            entry.id for name in names for entry in self._history.get(str(name.get("ik")), ())
        }
        indexes = (self._index[each] for each in ids if each in self._index)
        return sorted((index for index in indexes if index < before), reverse=True)

    def _by_id(self, entry_id: str | None) -> LedgerEntry | None:
        return self.entries[self._index[entry_id]] if entry_id in self._index else None

    def _post(self, ik: str, type: str, posted_by: str, **fields: Any) -> LedgerEntry:
        entry = LedgerEntry(id=self._new_id(), ik=ik, type=type, posted_by=posted_by, **fields)
        return self._append(entry)

    def _append(self, entry: LedgerEntry) -> LedgerEntry:
        self._index[entry.id] = len(self.entries)
        self.entries.append(entry)
        history = self._history.setdefault(entry.ik, [])
        history.append(entry)
        entry.reversal_position = len(history)
        return entry


def _passes(entry: LedgerEntry, wanted: Json) -> bool:
    is_reversal, is_reversed = entry.reverses is not None, entry.reversed_by is not None
    return (
        (wanted.get("showHidden") or not (is_reversal or is_reversed))
        and wanted.get("isReversal") in (None, is_reversal)
        and wanted.get("isReversed") in (None, is_reversed)
        and documents.matches(entry.type, wanted.get("type"))
        and documents.is_within(entry.posted, wanted.get("posted"))
    )
