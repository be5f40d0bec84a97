"""Finding refunds, and reading all that the API shows of them in a fixed number of queries."""

from datetime import date, datetime, timedelta

from django.db.models import Prefetch, Q, QuerySet
from django.utils.timezone import make_aware

from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.domain.identity import fold_reference
from refunds.domain.reasons import clean_code
from refunds.models import Approval, Payment, Refund
from refunds.queries.settlement import settled_row


def shown(refunds: QuerySet[Refund] | None = None) -> QuerySet[Refund]:
    """Each gets `decisions`: its approvals, rejection and releases, oldest first."""
    decisions = Approval.objects.select_related("approver").order_by("pk")
    refunds = Refund.objects.all() if refunds is None else refunds
    detailed = refunds.select_related("requested_by", "on_behalf_of", "account")
    detailed = detailed.annotate(settled_row=settled_row())
    return detailed.prefetch_related(Prefetch("approvals", decisions, to_attr="decisions"))


def matching(
    *,
    reference: str = "",
    payment: str = "",
    reason_code: str = "",
    created_from: str = "",
    created_to: str = "",
    **exact: object,
) -> QuerySet[Refund]:
    refunds = Refund.objects.filter(**exact)
    if reference:
        refunds = refunds.filter(with_reference(reference))
    if payment:
        refunds = refunds.filter(of_payment(payment.strip()))
    if reason_code:
        refunds = refunds.filter(reason_code=clean_code(reason_code))
    return refunds.filter(created("created_from", created_from), created("created_to", created_to))


def created(bound: str, text: str) -> Q:
    """`bound` is created_from or created_to. Both take in the whole day, or the exact time."""
    if not (text := text.strip()):
        return Q()
    is_start = bound == "created_from"
    try:
        if len(text) <= len("YYYY-MM-DD"):
            day = date.fromisoformat(text) + timedelta(days=0 if is_start else 1)
            return Q(**{"created_at__gte" if is_start else "created_at__lt": clock.start_of(day)})
        moment = datetime.fromisoformat(text)
        moment = (moment if moment.tzinfo else make_aware(moment)).astimezone()
        return Q(**{"created_at__gte" if is_start else "created_at__lte": moment})
    except (ValueError, OverflowError):
        message = f"{bound}: write a day as 2026-03-31, or a time as 2026-03-31T09:00:00Z."
        raise InvalidInput("invalid", message, field=bound) from None


def last_sent_to(refund: Refund) -> str:
    return refund.attempts.order_by("number").values_list("url", flat=True).last() or ""


def with_reference(reference: str) -> Q:
    return Q(folded_reference=fold_reference(reference))


def of_payment(provider_id: str) -> Q:
    """By either of the payment's ids."""
    either = Q(provider_id=provider_id) | Q(other_id=provider_id)
    named = Payment.objects.filter(either).values_list("pk", "same_as")
    return Q(payment__in=[same_as or pk for pk, same_as in named])
