"""Finding refunds that were made outside the desk, and reading their history."""

from django.db.models import QuerySet

from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import Observation, ProviderRefund
from refunds.models.payment import OUTSIDE
from refunds.queries.refunds import of_payment


def outside_refunds() -> QuerySet[ProviderRefund]:
    return ProviderRefund.objects.filter(OUTSIDE).select_related("payment", "account")


def unannounced() -> QuerySet[ProviderRefund]:
    """Those stored by a release that neither announced nor booked them."""
    return ProviderRefund.objects.filter(OUTSIDE, announced_state="")


def matching(*, payment: str = "", state: str = "", **exact: object) -> QuerySet[ProviderRefund]:
    rows = outside_refunds().filter(**exact)
    if payment:
        rows = rows.filter(of_payment(clean_text(payment, field="payment", limit=MAX_NAME_LENGTH)))
    return rows.filter(status=state) if state else rows


def observations_of(*rows: ProviderRefund) -> QuerySet[Observation]:
    """Each names its provider refund in `body["id"]`."""
    ids = [row.provider_id for row in rows]
    return Observation.objects.filter(refund=None, body__id__in=ids).order_by("pk")


def audit_subject(row: ProviderRefund) -> str:
    return f"outside_refund:{row.pk}"
