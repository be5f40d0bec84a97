"""A requester's home: what needs correcting, what was refused, and their latest requests."""

from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render

from refunds import clock
from refunds.admin.shortcuts import DeskRequest
from refunds.domain import decisions
from refunds.domain.balance import balance_of
from refunds.domain.states import State
from refunds.models import Refund, User
from refunds.queries import requesters
from refunds.queries.approvals import by_or_for
from refunds.services.status_summary import status_summary_of
from refunds.store.payment_aggregate import read_payments

DAYS_SHOWN = 30
ROWS_SHOWN = 25


def my_requests(request: DeskRequest) -> HttpResponse:
    since = clock.now() - timedelta(days=DAYS_SHOWN)
    mine = requesters.stopped_since(since).filter(by_or_for(request.user))
    context = {
        "failed": _section(mine.filter(state=State.FAILED), request.user),
        "refused": _section(mine.exclude(state=State.FAILED), request.user),
        "latest": requesters.latest(request.user, limit=ROWS_SHOWN),
        "days": DAYS_SHOWN,
    }
    return render(request, "desk/my_requests/page.html", context)


def _section(refunds: QuerySet[Refund], user: User) -> dict[str, Any]:
    newest = list(refunds.order_by("-state_since", "-pk")[: ROWS_SHOWN + 1])
    payments, cards = read_payments({refund.payment_id for refund in newest}), []
    for refund in newest[:ROWS_SHOWN]:
        payment = payments[refund.payment_id]
        balance = balance_of(payment, refund)
        if balance.settled and balance.outstanding <= 0:
            continue
        why_not = decisions.why_not_replaceable(payment, refund)
        cards.append(
            {
                "refund": refund,
                "summary": status_summary_of(payment, refund),
                "why_not": why_not,
                "may_replace": not (why_not or decisions.why_not_replacer(payment, refund, user)),
            }
        )
    return {"cards": cards, "has_more": len(newest) > ROWS_SHOWN}
