"""Every refund of a period, with who asked, who approved, the evidence and the entries."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime

from django.db.models import Prefetch, QuerySet
from django.utils.timezone import localtime

from reconciliation.close.period import Period
from refunds.domain.states import spoken
from refunds.models import Approval, Event, Finding, JournalEntry, Observation, Refund
from refunds.queries.findings import findings_with_people
from refunds.spreadsheets.writing import Cell

_COLUMNS: dict[str, Callable[[Refund], Cell]] = {
    "reference": lambda r: r.reference,
    "generation": lambda r: r.generation,
    "account": lambda r: r.account_id,
    "payment": lambda r: r.payment_reference,
    "amount": lambda r: r.money.major,
    "currency": lambda r: r.currency,
    "reason": lambda r: r.reason,
    "state": lambda r: r.state,
    "failure": lambda r: r.failure,
    "provider_refund_id": lambda r: r.provider_refund_id,
    "requested_at": lambda r: spell(r.created_at),
    "requested_by": lambda r: str(r.requested_by),
    "on_behalf_of": lambda r: r.asked_for,
    "decisions": lambda r: _cell(map(_decision, r.approvals.all())),
    "policy": lambda r: _cell(dict.fromkeys(map(_policy, r.approvals.all()))),
    "evidence": lambda r: evidence_cell(r.observations.all()),
    "findings": lambda r: _cell(map(_finding, r.findings.all())),
    "journal_entries": lambda r: entries_cell(r.journal_entries.all()),
    "id": lambda r: str(r.pk),
    "key": lambda r: r.key,
    "audit_hash": lambda r: r.audit_hash,
    "reason_code": lambda r: r.reason_code,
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
    confirmed = findings_with_people().exclude(confirmed_at=None).order_by("pk")
    whole = refunds.select_related("requested_by", "on_behalf_of").prefetch_related(
        Prefetch("approvals", Approval.objects.select_related("approver").order_by("pk")),
        Prefetch("observations", Observation.objects.defer("body").order_by("pk")),
        Prefetch("findings", confirmed),
        Prefetch("journal_entries", JournalEntry.objects.order_by("pk")),
    )
    for refund in whole.order_by("pk").iterator(chunk_size=500):
        yield [cell_of(refund) for cell_of in _COLUMNS.values()]


def spell(moment: datetime) -> str:
    return localtime(moment).isoformat(sep=" ", timespec="seconds")


def evidence_cell(observations: Iterable[Observation]) -> str:
    return _cell(map(_observation, observations))


def entries_cell(entries: Iterable[JournalEntry]) -> str:
    return _cell(map(_entry, entries))


def _decision(each: Approval) -> str:
    return f"{spell(each.created_at)} {each.decision} by {each.approver or 'the policy'}"


def _observation(each: Observation) -> str:
    return f"{spell(each.recorded_at)} {each.source}: {each.summary} {each.request_id}".strip()


def _entry(each: JournalEntry) -> str:
    accounts = f"debit {each.debit_account}, credit {each.credit_account}"
    return f"{each.posted_on} {each.kind} {each.money.decimal}: {accounts}"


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
