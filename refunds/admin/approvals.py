"""One approver's waiting refunds, exceptions first."""

from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, Value, prefetch_related_objects
from django.http import HttpResponse
from django.shortcuts import render

from refunds.admin import payments
from refunds.admin.shortcuts import DeskRequest
from refunds.domain import decisions
from refunds.domain.errors import InvalidInput
from refunds.domain.money import Money
from refunds.models import Refund, User
from refunds.queries import approvals as queries
from refunds.queries import batches
from refunds.queries.shares import share_out
from refunds.services import approving

CARDS_ON_A_PAGE = 50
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
    groups, only = _groups(request.user), request.GET.get("group")
    if only:
        groups = {only: _rest_of(groups, only, after=request.GET.get("after"))}
    ids = _first_ids(groups)
    shares = share_out(CARDS_ON_A_PAGE, {name: len(found) for name, found in ids.items()})
    related = ("payment__account", "requested_by", "on_behalf_of")
    lists = {
        # Filtered again: a refund that has just got a warning must not be listed as having none.
        name: list(groups[name].filter(pk__in=ids[name][:share]).select_related(*related))
        for name, share in shares.items()
    }
    paid = [refund.payment for refunds in lists.values() for refund in refunds]
    prefetch_related_objects(paid, *payments.WITH_ITS_REFUNDS)
    context: dict[str, Any] = {
        name: [_card(refund, request.user) for refund in refunds] for name, refunds in lists.items()
    }
    context |= {
        "only": only,
        # The last one shown, of each group that has more.
        "last": {name: ids[name][n - 1] for name, n in shares.items() if len(ids[name]) > n},
        "held_by_restore": any(refund.restore_hold for refund in lists.get("held", ())),
        "batches": [] if only else batches.awaiting_approver(request.user),
    }
    return render(request, "desk/approvals/approvals.html", context)


def _groups(approver: User) -> dict[str, QuerySet[Refund]]:
    awaiting = queries.awaiting(approver)
    return {
        "held": queries.held(approver),
        "exceptions": awaiting.exclude(_IS_PLAIN),
        "unchecked": awaiting.filter(~_WAS_READ, _IS_PLAIN),
        "ordinary": awaiting.filter(_WAS_READ, _IS_PLAIN),
    }


def _first_ids(groups: dict[str, QuerySet[Refund]]) -> dict[str, list[UUID]]:
    """Of each group, one more than a page can take."""
    first, *others = (
        refunds.values_list("pk", Value(name))[: CARDS_ON_A_PAGE + 1]
        for name, refunds in groups.items()
    )
    found = sorted(first.union(*others, all=True) if others else first)
    return {name: [pk for pk, group in found if group == name] for name in groups}


def _rest_of(
    groups: dict[str, QuerySet[Refund]], name: str, *, after: str | None
) -> QuerySet[Refund]:
    try:
        return groups[name].filter(pk__gt=UUID(after)) if after else groups[name]
    except (KeyError, ValueError):
        raise InvalidInput("invalid", "There is no such page of this list.") from None


def _card(refund: Refund, approver: User) -> dict[str, Any]:
    paid = payments.view_of(payments.aggregate_from(refund.payment), beside=refund)
    return {
        "refund": refund,
        "paid": paid,
        "zero": Money(0, refund.currency),
        "why_not_releasable": decisions.why_not_releasable(refund),
        "awaits_others": refund.hold and approving.awaits_others(refund, approver),
    }
