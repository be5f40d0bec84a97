"""Refunds with all that the API shows of them, in a fixed number of queries."""

from django.db.models import Prefetch, QuerySet

from refunds.models import Approval, Refund
from refunds.queries.refunds import of_payment, search, with_reference


def shown(refunds: QuerySet[Refund] | None = None) -> QuerySet[Refund]:
    """Each gets `decisions`: its approvals, rejection and releases, oldest first."""
    decisions = Approval.objects.select_related("approver").order_by("pk")
    return (
        (Refund.objects.all() if refunds is None else refunds)
        .select_related("requested_by", "on_behalf_of", "account")
        .prefetch_related(Prefetch("approvals", decisions, to_attr="decisions"))
    )


def matching(
    *, q: str = "", reference: str = "", payment: str = "", **exact: object
) -> QuerySet[Refund]:
    refunds = (search(q, capped=False) if q else Refund.objects).filter(**exact)
    if reference:
        refunds = refunds.filter(with_reference(reference))
    if payment:
        refunds = refunds.filter(of_payment(payment.strip()))
    return refunds
