"""Every refund of a period, with who asked, who approved, the evidence and the entries."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import UUID

from django.db.models import QuerySet
from more_itertools import chunked, map_reduce

from reconciliation.close.period import Period
from refunds import clock
from refunds.domain.money import Money
from refunds.domain.states import spoken
from refunds.models import Approval, Event, Finding, JournalEntry, Observation, Refund
from refunds.queries.findings import findings_with_people
from refunds.queries.rows import is_among
from refunds.queries.snapshot import one_snapshot
from refunds.spreadsheets.writing import Cell

# Rows are read as plain tuples: making models of them took most of an export's time.
_OWN = (
    *("id", "reference", "generation", "account", "payment_reference", "amount_minor", "currency"),
    *("reason", "state", "failure", "provider_refund_id", "created_at", "requested_by__username"),
    *("on_behalf_of_email", "on_behalf_of__username", "key", "audit_hash", "reason_code"),
)
_DECISION = ("created_at", "decision", "approver__username", "policy")
_OBSERVATION = ("recorded_at", "source", "summary", "request_id")
_ENTRY = ("posted_on", "kind", "amount_minor", "currency", "debit_account", "credit_account")
_AT_A_TIME = 500


class _Whole(NamedTuple):
    refund: Any
    approvals: list[Any]
    observations: list[Any]
    findings: list[Finding]
    entries: list[Any]


_COLUMNS: dict[str, Callable[[_Whole], Cell]] = {
    "reference": lambda r: r.refund.reference,
    "generation": lambda r: r.refund.generation,
    "account": lambda r: r.refund.account,
    "payment": lambda r: r.refund.payment_reference,
    "amount": lambda r: Money(r.refund.amount_minor, r.refund.currency).major,
    "currency": lambda r: r.refund.currency,
    "reason": lambda r: r.refund.reason,
    "state": lambda r: r.refund.state,
    "failure": lambda r: r.refund.failure,
    "provider_refund_id": lambda r: r.refund.provider_refund_id,
    "requested_at": lambda r: spell(r.refund.created_at),
    "requested_by": lambda r: r.refund.requested_by__username,
    "on_behalf_of": lambda r: r.refund.on_behalf_of_email or r.refund.on_behalf_of__username or "",
    "decisions": lambda r: _cell(map(_decision, r.approvals)),
    "policy": lambda r: _cell(dict.fromkeys(map(_policy, r.approvals))),
    "evidence": lambda r: evidence_cell(r.observations),
    "findings": lambda r: _cell(map(_finding, r.findings)),
    "journal_entries": lambda r: entries_cell(r.entries),
    "id": lambda r: str(r.refund.id),
    "key": lambda r: r.refund.key,
    "audit_hash": lambda r: r.refund.audit_hash,
    "reason_code": lambda r: r.refund.reason_code,
    "origin": lambda r: "desk",
}
HEADER = list(_COLUMNS)
MAX_LINES_IN_A_CELL = 20


def of_period(period: Period, account: str = "") -> QuerySet[Refund]:
    """Those that were requested, or changed state, in it."""
    changed = Event.objects.filter(**period.of("created_at")).values("refund")
    refunds = Refund.objects.filter(pk__in=changed)
    return refunds.filter(account=account) if account else refunds


def rows(refunds: QuerySet[Refund]) -> Iterator[list[Cell]]:
    """PostgreSQL gathers all of a cursor's rows before it gives one, so that holds only ids."""
    for ids in chunked(refunds.order_by("pk").values_list("pk", flat=True).iterator(), _AT_A_TIME):
        with one_snapshot():  # Or a refund could show as paid, and without its entry.
            approvals = _by_refund(Approval, _DECISION, ids)
            observations = _by_refund(Observation, _OBSERVATION, ids)
            entries = _by_refund(JournalEntry, _ENTRY, ids)
            confirmed = findings_with_people().filter(is_among(ids, "refund"))
            confirmed = confirmed.exclude(confirmed_at=None).order_by("pk")
            findings = map_reduce(confirmed, attrgetter("refund_id"))
            chosen: Any = Refund.objects.filter(is_among(ids)).order_by("pk")
            some = list(chosen.values_list(*_OWN, named=True))
        for own in some:
            related = (
                each.get(own.id, []) for each in (approvals, observations, findings, entries)
            )
            whole = _Whole(own, *related)
            yield [cell_of(whole) for cell_of in _COLUMNS.values()]


def _by_refund(model: Any, fields: Iterable[str], ids: list[UUID]) -> dict[UUID, list[Any]]:
    found = model.objects.filter(is_among(ids, "refund")).order_by("pk")
    return map_reduce(found.values_list("refund", *fields, named=True), attrgetter("refund"))


def spell(moment: datetime) -> str:
    return moment.astimezone(clock.zone()).isoformat(sep=" ", timespec="seconds")


def evidence_cell(observations: Iterable[Observation]) -> str:
    return _cell(map(_observation, observations))


def entries_cell(entries: Iterable[JournalEntry]) -> str:
    return _cell(map(_entry, entries))


def _decision(each: Any) -> str:
    return f"{spell(each.created_at)} {each.decision} by {each.approver__username or 'the policy'}"


def _observation(each: Observation) -> str:
    return f"{spell(each.recorded_at)} {each.source}: {each.summary} {each.request_id}".strip()


def _entry(each: JournalEntry) -> str:
    accounts = f"debit {each.debit_account}, credit {each.credit_account}"
    amount = Money(each.amount_minor, each.currency).decimal
    return f"{each.posted_on} {each.kind} {amount}: {accounts}"


def _policy(approval: Approval) -> str:
    tier = ", ".join(f"{key} {value}" for key, value in sorted(approval.policy["tier"].items()))
    needed = f"{approval.policy['approvals_needed']} approval(s) needed; tier: {tier}"
    return "; ".join([needed, *approval.policy.get("rules", ())])


def _cell(lines: Iterable[str]) -> str:
    """A spreadsheet's cell is of limited size. The evidence pack has every line."""
    kept, half = list(lines), MAX_LINES_IN_A_CELL // 2
    if len(kept) > MAX_LINES_IN_A_CELL:
        kept[half:-half] = [f"({len(kept) - 2 * half} more)"]
    return "\n".join(kept)


def _finding(finding: Finding) -> str:
    text = f"{spoken(finding.outcome)}, by {finding.recorded_by} and {finding.confirmed_by}"
    if (retraction := finding.retraction) and retraction.confirmed_at:
        text += f", retracted by {retraction.proposed_by} and {retraction.confirmed_by}"
    return text
