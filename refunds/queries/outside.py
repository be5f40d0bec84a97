"""Finding refunds that were made outside the desk, and reading their history."""

from contextlib import suppress

from django.db.models import Q, QuerySet

from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.models import Observation, ProviderRefund
from refunds.models.payment import OUTSIDE
from refunds.queries.refunds import of_payment


def outside_refunds() -> QuerySet[ProviderRefund]:
    return ProviderRefund.objects.filter(OUTSIDE).select_related("payment", "account")


def unannounced() -> QuerySet[ProviderRefund]:
    """Those stored by a release that neither announced nor booked them."""
    return ProviderRefund.objects.filter(OUTSIDE, announced_state="")


def matching(
    *, q: str = "", payment: str = "", state: str = "", **exact: object
) -> QuerySet[ProviderRefund]:
    rows = (search(q) if q else outside_refunds()).filter(**exact)
    if payment:
        rows = rows.filter(of_payment(clean_text(payment, field="payment", limit=MAX_NAME_LENGTH)))
    return rows.filter(status=state) if state else rows


def search(text: str) -> QuerySet[ProviderRefund]:
    """By amount, or by parts of its id, its payment's id or the customer, in any order."""
    text = clean_text(text, field="search", limit=MAX_NAME_LENGTH)
    has_each_word = Q()
    for word in text.split():
        has_each_word &= (
            Q(provider_id__icontains=word)
            | Q(payment__provider_id__icontains=word)
            | Q(payment__other_id__icontains=word)
            | Q(payment__customer__icontains=word)
            | Q(payment__customer_name__icontains=word)
            | Q(payment__customer_email__icontains=word)
        )
    return outside_refunds().filter(has_each_word | _of_amount(text))


def _of_amount(text: str) -> Q:
    found = Q()
    if text[:1].isdigit():
        currencies = ProviderRefund.objects.filter(OUTSIDE).values_list("currency", flat=True)
        for currency in currencies.distinct():
            with suppress(InvalidInput):
                found |= Q(currency=currency, amount_minor=Money.parse(text, currency).minor)
    return found


def observations_of(*rows: ProviderRefund) -> QuerySet[Observation]:
    """Each names its provider refund in `body["id"]`."""
    ids = [row.provider_id for row in rows]
    return Observation.objects.filter(refund=None, body__id__in=ids).order_by("pk")


def audit_subject(row: ProviderRefund) -> str:
    return f"outside_refund:{row.pk}"
