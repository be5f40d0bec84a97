"""Gives `refunds.queries.settlement` its rows."""

from django.db.models import OuterRef, QuerySet

from reconciliation.models.reports import ReportRow, RowOutcome


def rows_of_refund() -> QuerySet[ReportRow]:
    """For a subquery on refunds. Newest first."""
    return ReportRow.objects.filter(
        account=OuterRef("account"),
        provider_id=OuterRef("provider_refund_id"),
        kind="refund",
        outcome=RowOutcome.MATCHED,
        settled_minor__isnull=False,
    ).order_by("-happened_at")
