"""Every refund of a period, with who asked, who approved, the evidence and the entries."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from django.db.models import Prefetch, QuerySet
from django.utils.timezone import localtime

from reconciliation.close.period import Period
from refunds.domain.states import spoken
from refunds.models import Approval, Event, Finding, JournalEntry, Observation, Refund
from refunds.queries.findings import findings_with_people
from refunds.spreadsheets.writing import Cell

HEADER = [
    "reference",
    "generation",
    "account",
    "payment",
    "amount",
    "currency",
    "reason",
    "state",
    "failure",
    "provider_refund_id",
    "requested_at",
    "requested_by",
    "on_behalf_of",
    "decisions",
    "policy",
    "evidence",
    "findings",
    "journal_entries",
    "id",
    "key",
    "audit_hash",
]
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
        decisions = refund.approvals.all()
        yield [
            refund.reference,
            refund.generation,
            refund.account_id,
            refund.payment_reference,
            refund.money.major,
            refund.currency,
            refund.reason,
            refund.state,
            refund.failure,
            refund.provider_refund_id,
            spell(refund.created_at),
            str(refund.requested_by),
            str(refund.on_behalf_of or ""),
            _cell(
                f"{spell(each.created_at)} {each.decision} by {each.approver or 'the policy'}"
                for each in decisions
            ),
            _cell(dict.fromkeys(map(_policy, decisions))),
            _cell(
                f"{spell(each.recorded_at)} {each.source}: {each.summary} {each.request_id}".strip()
                for each in refund.observations.all()
            ),
            _cell(map(_finding, refund.findings.all())),
            _cell(
                f"{each.posted_on} {each.kind} {each.money.decimal}: "
                f"debit {each.debit_account}, credit {each.credit_account}"
                for each in refund.journal_entries.all()
            ),
            str(refund.pk),
            refund.key,
            refund.audit_hash,
        ]


def spell(moment: datetime) -> str:
    return localtime(moment).isoformat(sep=" ", timespec="seconds")


def _policy(approval: Approval) -> str:
    tier = ", ".join(f"{key} {value}" for key, value in sorted(approval.policy["tier"].items()))
    return f"{approval.policy['approvals_needed']} approval(s) needed; tier: {tier}"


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
