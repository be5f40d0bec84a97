"""Weighs a refund against its requester's and its customer's other refunds."""

from collections.abc import Sequence
from uuid import UUID

from django.db import connection
from django.db.models import Count, Exists, OuterRef, Q, QuerySet, Sum, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Lower
from django.db.models.lookups import In

from refunds import configuration
from refunds.domain.limits import Limit, customer_names, requester_of
from refunds.domain.states import REPLACEABLE, State
from refunds.models import Payment, Refund
from refunds.store.payment_aggregate import PaymentAggregate
from refunds.store.unit_of_work import UnitOfWork

# Approvals take turns under this lock. Requests, and so imports, never take it.
LIMITS_LOCK = 0x52_44_4C_49_4D_49_54
# Rows that are added up first. They settle most of a large batch without reading all of it.
FIRST_LOOK = 200


def review(unit: UnitOfWork, refund: Refund) -> None:
    """Notes the limits that it is past, for its approvers to see. It stays past those."""
    if refund.state == State.AWAITING_APPROVAL and _undecided(refund):
        found = passed_by(unit.payment_of(refund), refund, in_memory=unit.payments)
        refund.past_limits = [*refund.past_limits, *found]


def review_to_approve(unit: UnitOfWork, refund: Refund) -> None:
    """No other refund can take the same room between this and the commit."""
    if _undecided(refund):
        _take_turn()
        review(unit, refund)


def review_once_read(unit: UnitOfWork, refund: Refund) -> None:
    """For one approved before the provider showed who paid. Past a limit, it goes on hold."""
    by_customer = [each for each in _undecided(refund) if each.per == "customer"]
    if by_customer and refund.state == State.APPROVED and unit.payment_of(refund).record.payer:
        _take_turn()
        found = passed_by(unit.payment_of(refund), refund, in_memory=unit.payments)
        labels = [each.label for each in by_customer if each.label in found]
        refund.past_limits = [*refund.past_limits, *labels]


def _take_turn() -> None:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [LIMITS_LOCK])


def _undecided(refund: Refund) -> list[Limit]:
    limits = configuration.current().approval.all_limits
    return [each for each in limits if each.covers(refund) and each.label not in refund.past_limits]


def passed_by(
    payment: PaymentAggregate, refund: Refund, *, in_memory: Sequence[PaymentAggregate]
) -> list[str]:
    """The labels. The rows of `in_memory` stand in for their stored ones, which may be behind."""
    passed = []
    # As one parameter: Django is slow over a list of the 500 that a batch's commit holds.
    pks = ",".join(each.record.id.hex for each in in_memory)
    loaded = RawSQL("SELECT unnest(string_to_array(%s, ','))::uuid", [pks])
    for limit in _undecided(refund):
        amounts = _amounts_in(in_memory, limit, payment, refund)
        stored = _stored(limit, payment, refund).exclude(payment__in=loaded).values("amount_minor")
        for most in (FIRST_LOOK, FIRST_LOOK * 10, FIRST_LOOK * 100, None):
            found = stored[:most].aggregate(count=Count("*"), total=Sum("amount_minor", default=0))
            count, total = found["count"] + len(amounts), int(found["total"]) + sum(amounts)
            if limit.is_passed(refund, others=count, others_minor=total):
                passed.append(limit.label)
                break
            if found["count"] != most:
                break
    return passed


def _amounts_in(
    payments: Sequence[PaymentAggregate], limit: Limit, payment: PaymentAggregate, refund: Refund
) -> list[int]:
    def whose(its_payment: PaymentAggregate, row: Refund) -> set[int | str | UUID]:
        if limit.per == "requester":
            return {requester_of(its_payment, row)}
        return {its_payment.record.pk, *(n.lower() for n in customer_names(its_payment, row))}

    ours = whose(payment, refund)
    return [
        other.amount_minor
        for each in payments
        for other in each.refunds
        if limit.counts_against(other, refund) and not ours.isdisjoint(whose(each, other))
    ]


def _stored(limit: Limit, payment: PaymentAggregate, refund: Refund) -> QuerySet[Refund]:
    """The SQL form of `_amounts_in`."""
    at = refund.created_at
    is_earlier = Q(created_at__lt=at) | Q(created_at=at, pk__lt=refund.pk)
    took_room = ~Q(state=State.AWAITING_APPROVAL) & ~Q(past_limits__contains=[limit.label])
    rows = Refund.objects.exclude(state__in=REPLACEABLE).filter(
        is_earlier | took_room, created_at__gt=at - limit.span, created_at__lt=at + limit.span
    )
    if limit.currency:
        rows = rows.filter(currency=limit.currency)
    if limit.per == "requester":
        return rows.filter(_of_requester(requester_of(payment, refund)))
    return rows.filter(_of_customer(customer_names(payment, refund)))


def _of_requester(requester: int | str) -> Q:
    if isinstance(requester, str):
        party = Q(on_behalf_of=None, on_behalf_of_email=requester)
    else:
        for_themselves = Q(requested_by=requester, on_behalf_of=None, on_behalf_of_email="")
        party = Q(on_behalf_of=requester) | for_themselves
    theirs = Refund.objects.filter(party, generation=1, rest_of="")
    same_debt = Q(folded_reference=OuterRef("folded_reference")) | Q(
        folded_reference=OuterRef("rest_of")
    )
    is_later_try = Q(generation__gt=1) | ~Q(rest_of="")
    return (party & ~is_later_try) | Q(is_later_try, Exists(theirs.filter(same_debt)))


def _of_customer(names: set[str]) -> Q:
    if not names:
        return Q(pk__in=[])

    def naming(column: str) -> Q:
        return Q(~Q(**{column: ""}), In(Lower(column), [Lower(Value(name)) for name in names]))

    payments = Payment.objects.filter(naming("customer") | naming("customer_email"))
    by_address = ~Q(customer_email="") & Q(customer_email__in=[name.lower() for name in names])
    # The ids are read first, since the planner uses no index for an OR with a subquery.
    paid = list(payments.values_list("pk", flat=True))
    return naming("customer") | by_address | Q(payment__in=paid)
