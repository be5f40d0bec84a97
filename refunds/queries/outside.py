"""Finding refunds that were made outside the desk, and reading their history."""

from collections.abc import Mapping

from django.db.models import QuerySet

from refunds.domain.money import parse_currency
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import Observation, ProviderRefund
from refunds.models.payment import OUTSIDE
from refunds.queries.refunds import created, of_payment

DAYS = ("created_from", "created_to")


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


def narrowed(rows: QuerySet[ProviderRefund], asked: Mapping[str, str]) -> QuerySet[ProviderRefund]:
    """By the days on which they were made, and by currency."""
    rows = rows.filter(*(created(name, asked.get(name, "")) for name in DAYS))
    currency = asked.get("currency", "").strip()
    return rows.filter(currency=parse_currency(currency)) if currency else rows


def observations_of(*rows: ProviderRefund) -> QuerySet[Observation]:
    """Each names its provider refund in `body["id"]`."""
    ids = [row.provider_id for row in rows]
    return Observation.objects.filter(refund=None, body__id__in=ids).order_by("pk")


def audit_subject(row: ProviderRefund) -> str:
    return f"outside_refund:{row.pk}"
