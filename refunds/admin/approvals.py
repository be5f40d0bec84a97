"""One approver's waiting refunds, exceptions first."""

from typing import Any

from django.db.models import Q, QuerySet, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin import payments
from refunds.admin.shortcuts import DeskRequest
from refunds.domain import decisions
from refunds.domain.money import Money
from refunds.models import Refund, User
from refunds.queries import approvals as queries
from refunds.queries import batches
from refunds.services import approving

SHOWN_OF_EACH = 100
_MOST_IN_THE_MENU = 99
_IS_PLAIN = Q(concerns={}, past_limits=[])
_WAS_READ = Q(payment__read_at__isnull=False, next_action_at=None)


def count_waiting(user: User) -> int | str:
    lists = (queries.awaiting(user), queries.held(user))
    count = sum(each[: _MOST_IN_THE_MENU + 1].count() for each in lists)
    count += len(batches.awaiting_approver(user))
    return f"{_MOST_IN_THE_MENU}+" if count > _MOST_IN_THE_MENU else count


def approvals(request: DeskRequest) -> HttpResponse:
    """It never refreshes itself: nothing may slip in between a look and a press."""
    awaiting = queries.awaiting(request.user)
    lists = {
        "held": _first(queries.held(request.user)),
        "exceptions": _first(awaiting.exclude(_IS_PLAIN)),
        "unchecked": _first(awaiting.filter(~_WAS_READ, _IS_PLAIN)),
        "ordinary": _first(awaiting.filter(_WAS_READ, _IS_PLAIN)),
    }
    paid = [refund.payment for refunds in lists.values() for refund in refunds]
    prefetch_related_objects(paid, *payments.WITH_ITS_REFUNDS)
    context: dict[str, Any] = {
        name: [_card(refund, request.user) for refund in refunds[:SHOWN_OF_EACH]]
        for name, refunds in lists.items()
    }
    context["held_by_restore"] = any(refund.restore_hold for refund in lists["held"])
    context["has_more"] = any(len(refunds) > SHOWN_OF_EACH for refunds in lists.values())
    context["batches"] = batches.awaiting_approver(request.user)
    return render(request, "desk/approvals/approvals.html", context)


def _first(refunds: QuerySet[Refund]) -> list[Refund]:
    related = ("payment__account", "requested_by", "on_behalf_of")
    return list(refunds.select_related(*related)[: SHOWN_OF_EACH + 1])


def _card(refund: Refund, approver: User) -> dict[str, Any]:
    paid = payments.view_of(payments.aggregate_from(refund.payment), beside=refund)
    return {
        "refund": refund,
        "paid": paid,
        "zero": Money(0, refund.currency),
        "why_not_releasable": decisions.why_not_releasable(refund),
        "awaits_others": refund.hold and approving.awaits_others(refund, approver),
    }
