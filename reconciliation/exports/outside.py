"""Refunds made outside the desk, for the auditor. They are the only ones with no approval."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef, Q, QuerySet
from more_itertools import chunked

from reconciliation.close.period import Period
from reconciliation.exports import refunds
from refunds.models import AuditEntry, JournalEntry, ProviderRefund
from refunds.queries.outside import audit_subject, observations_of, outside_refunds
from refunds.spreadsheets.writing import Cell


def of_period(period: Period, account: str = "") -> QuerySet[ProviderRefund]:
    """Those that were made, changed state or were booked in it."""
    days = period.first_day, period.last_day
    entries = JournalEntry.objects.filter(refund=None, posted_on__range=days)
    rows = outside_refunds().filter(
        Q(**period.of("created_at"))
        | Q(**period.of("changed_at"))
        | Exists(entries.filter(provider_refund=OuterRef("pk")))
    )
    return rows.filter(account=account) if account else rows


def rows(outside: QuerySet[ProviderRefund]) -> Iterator[list[Cell]]:
    """Under the same header as the desk's own refunds."""
    whole = outside.prefetch_related("journal_entries").order_by("pk")
    for some in chunked(whole.iterator(chunk_size=500), 500):
        seen = list(observations_of(*some))
        for row in some:
            evidence = (each for each in seen if each.body["id"] == row.provider_id)
            entries = sorted(row.journal_entries.all(), key=lambda each: each.pk)
            cells: dict[str, Cell] = {
                "account": row.account_id,
                "payment": row.payment.provider_id,
                "amount": row.money.major,
                "currency": row.currency,
                "state": row.status,
                "failure": row.failure,
                "provider_refund_id": row.provider_id,
                "requested_at": refunds.spell(row.created_at),
                "decisions": "None: made outside the desk",
                "evidence": refunds.evidence_cell(evidence),
                "journal_entries": refunds.entries_cell(entries),
                "id": str(row.pk),
                "origin": "outside",
            }
            yield [cells.get(name, "") for name in refunds.HEADER]


def record(row: ProviderRefund) -> dict[str, object]:
    cases = row.cases.order_by("pk")
    subjects = [audit_subject(row), *(f"case:{case.pk}" for case in cases)]
    chains = AuditEntry.objects.filter(subject__in=subjects).order_by("subject", "number")
    return {
        **ProviderRefund.objects.values().get(pk=row.pk),
        "payment": row.payment.provider_id,
        "observations": list(observations_of(row).values()),
        "cases": list(cases.values()),
        "journal_entries": list(row.journal_entries.order_by("pk").values()),
        "audit_entries": list(chains.values()),
    }
