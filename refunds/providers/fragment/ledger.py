"""Postings to a Fragment ledger, for refunds made at other providers."""

from datetime import UTC

from pydantic import AliasPath, Field

from refunds.domain.evidence import FailedLookup, Outcome
from refunds.providers.fragment.client import FragmentClient, judge_mutation
from refunds.providers.http import Answer, CallFailed, no_deadline
from refunds.providers.ledger import Ledger, LedgerEntry, PostedEntry, Posting
from refunds.providers.wire import Id, Unreadable, Wire

ADD_ENTRY = (
    "mutation DeskPost($key: SafeString!, $entry: LedgerEntryInput!) {"
    " addLedgerEntry(ik: $key, entry: $entry) { __typename"
    " ... on AddLedgerEntryResult { isIkReplay entry { id ik reversalPosition } }"
    " ... on Error { code message retryable } } }"
)
FIND_ENTRIES = (
    "query DeskEntries($ledger: LedgerMatchInput!, $filter: LedgerEntriesFilterSet) {"
    " ledger(ledger: $ledger) { ledgerEntries(first: 200, filter: $filter) {"
    " nodes { id ik reversalPosition } } } }"
)


class _Entry(Wire):
    id: Id
    ik: str
    reversalPosition: int  # 1 for the first entry under a key, 2 for its reversal, and so on.


class _Ledger(Wire):
    entries: list[_Entry] = Field(validation_alias=AliasPath("ledgerEntries", "nodes"))


class _Added(Wire):
    isIkReplay: bool
    entry: _Entry


def _posted(entries: list[_Entry]) -> PostedEntry:
    return PostedEntry(id=min(entries, key=lambda entry: entry.reversalPosition).id)


class FragmentLedger(Ledger):
    def __init__(self, client: FragmentClient) -> None:
        self._client = client

    def find(self, key: str) -> PostedEntry | FailedLookup | None:
        ledger = self._client.ledger_match
        # Without showHidden, a reversed entry looks like one that was never posted.
        wanted = {"ledgerEntry": {"equalTo": {"ik": key, "ledger": ledger}}, "showHidden": True}
        try:
            found, _ = self._client.query(FIND_ENTRIES, "ledger", ledger=ledger, filter=wanted)
            entries = [entry for entry in _Ledger.read(found).entries if entry.ik == key]
        except (CallFailed, Unreadable) as failure:
            return self._client.failed_lookup(failure)
        return _posted(entries) if entries else None

    def post(self, entry: LedgerEntry) -> Posting:
        # A reversal frees its key, so the key alone would not stop a late retry from posting anew.
        found = self.find(entry.key)
        if isinstance(found, PostedEntry):
            return Posting(outcome=Outcome.MADE, entry=found, replayed=True)
        if isinstance(found, FailedLookup):
            return Posting(
                outcome=Outcome.NOT_SENT,
                detail=found.detail,
                fault=found.fault,
                retry_after_seconds=found.retry_after_seconds,
            )
        try:
            return self._judge(self._send(entry))
        except CallFailed as failure:
            outcome = Outcome.UNKNOWN if failure.may_have_arrived else Outcome.NOT_SENT
            return Posting(outcome=outcome, detail=failure.detail, fault=failure.fault)
        except Unreadable as problem:
            detail = self._client.failed_lookup(problem).detail
            return Posting(outcome=Outcome.UNKNOWN, detail=detail)

    def _send(self, entry: LedgerEntry) -> Answer:
        content = {
            "ledger": self._client.ledger_match,
            "type": entry.type,
            "parameters": dict(entry.parameters),
            "posted": entry.posted.astimezone(UTC).isoformat(),
        }
        request = self._client.mutation(ADD_ENTRY, key=entry.key, entry=content)
        return self._client.oauth.write(request, no_deadline)

    def _judge(self, answer: Answer) -> Posting:
        judged = judge_mutation(answer, field="addLedgerEntry", success="AddLedgerEntryResult")
        if judged.outcome is Outcome.MADE:
            added = _Added.read(judged.result)
            posted = _posted([added.entry])
            return Posting(outcome=Outcome.MADE, entry=posted, replayed=added.isIkReplay)
        saying = "Fragment did not confirm the entry"
        return Posting(
            outcome=judged.outcome,
            detail=self._client.explain(saying, answer, judged.code, judged.message),
            fault=answer.fault,
            retry_after_seconds=answer.retry_after_seconds,
        )
