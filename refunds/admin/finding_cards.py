"""A reference's findings as pages show them, each with the try that it is about."""

from dataclasses import dataclass

from django.db.models import Prefetch

from refunds.domain.findings import why_not_retractable
from refunds.models import Attachment, Finding, Refund
from refunds.queries.findings import findings_with_people
from refunds.store.payment_aggregate import PaymentAggregate


@dataclass(frozen=True, slots=True)
class FindingCard:
    finding: Finding
    generation: int
    why_not_retractable: str | None


def finding_cards(payment: PaymentAggregate, refund: Refund) -> list[FindingCard]:
    """Newest first."""
    family = {each.pk: each for each in payment.generations_of(refund)}
    attachments = Prefetch("attachments", Attachment.objects.defer("content").order_by("pk"))
    findings = findings_with_people().filter(refund__in=family).prefetch_related(attachments)
    return [
        FindingCard(
            finding,
            family[finding.refund_id].generation,
            why_not_retractable(payment, family[finding.refund_id], finding),
        )
        for finding in findings.order_by("-pk")
    ]
