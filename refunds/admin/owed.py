"""The Owed page: each reference that is not settled, oldest first, and its export."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern, reverse

from refunds import clock
from refunds.admin.balance import Link, steps_for
from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, download
from refunds.admin.site import site
from refunds.admin.tags import STATE_LABELS
from refunds.domain import rights
from refunds.domain.balance import AdjustmentKind
from refunds.domain.errors import InvalidInput
from refunds.domain.states import REPLACEABLE, UNSENT
from refunds.models import Account, Balance, User
from refunds.queries import owed
from refunds.queries.rows import get_or_refuse
from refunds.spreadsheets.writing import Cell

ROWS_ON_A_PAGE = 50
_FIGURES = ("owed", "paid", *(kind.value for kind in AdjustmentKind), "outstanding")
HEADER = ("reference", "account", "payment", "customer", "currency", *_FIGURES, "since", "days")


def owed_page(request: DeskRequest) -> HttpResponse:
    account, is_overpaid = _account(request), request.GET.get("side") == "overpaid"
    found = owed.page(account, is_overpaid=is_overpaid, after=_after(request))
    rows, totals = list(found[: ROWS_ON_A_PAGE + 1]), owed.totals(account, clock.now())
    last = rows[ROWS_ON_A_PAGE - 1] if len(rows) > ROWS_ON_A_PAGE else None
    context = {
        "account": account,
        "accounts": Account.objects.order_by("name").values_list("name", flat=True),
        "is_overpaid": is_overpaid,
        "sides": [_side(totals, is_overpaid=each) for each in (False, True)],
        "ages": list(owed.AGES),
        "totals": [total for total in totals if total.is_overpaid == is_overpaid],
        "rows": [_cells(row, request.user) for row in rows[:ROWS_ON_A_PAGE]],
        "next_after": last and f"{last.open_since.isoformat()}_{last.pk}",
    }
    return render(request, "desk/balance/owed.html", context)


def export(request: DeskRequest, extension: str) -> HttpResponseBase:
    name = f"owed-{clock.local_date(clock.now())}.{extension}"
    return download(name, HEADER, _lines(_account(request)), title="Owed")


def _account(request: DeskRequest) -> str:
    name = request.GET.get("account", "")
    return name and get_or_refuse(Account, name=name.replace("\0", " ")).name


def _after(request: DeskRequest) -> tuple[datetime, UUID] | None:
    since, _, pk = request.GET.get("after", "").partition("_")
    try:
        return (datetime.fromisoformat(since).astimezone(), UUID(pk)) if since else None
    except (ValueError, OverflowError):
        raise InvalidInput("invalid", "There is no such page of this list.") from None


def _side(totals: list[owed.Total], *, is_overpaid: bool) -> dict[str, Any]:
    own = [total for total in totals if total.is_overpaid == is_overpaid]
    return {
        "label": "Overpaid" if is_overpaid else "Owed to customers",
        "name": "overpaid" if is_overpaid else None,
        "is_overpaid": is_overpaid,
        "totals": own,
        "count": sum(total.count for total in own),
        "oldest": min((total.oldest for total in own), default=None),
    }


def _cells(row: Any, user: User) -> dict[str, Any]:
    """The page that a step leads to asks the rules again, with the whole record."""
    figures, status = row.figures, _status(row)
    adjusted = figures.owed - figures.paid - figures.outstanding
    steps: list[Link] = []
    if not status:
        may_pay = figures.outstanding > 0 and rights.REPLACE.allows(user)
        steps = steps_for(
            row.refund, figures.outstanding, user, may_pay_rest=may_pay and figures.paid > 0
        )
        if may_pay and not figures.paid and row.refund.state in REPLACEABLE:
            steps.insert(0, Link("Replace", reverse("admin:replace", args=[row.refund_id])))
    return {
        "balance": row,
        "customer": _customer(row),
        "adjusted": figures.money(abs(adjusted)) if adjusted else None,
        "size": figures.money(abs(figures.outstanding)),
        "status": status,
        "steps": steps,
    }


def _status(row: Any) -> str:
    """Empty when nothing is under way, so that it is a person's turn."""
    if row.has_proposal or row.has_adjustment:
        return "Needs a second person"
    if row.has_mismatch:
        return "The provider shows something else"
    if row.is_held and row.under_way in UNSENT:
        return "On hold"
    return STATE_LABELS[row.under_way][0] if row.under_way else ""


def _customer(row: Balance) -> str:
    return row.refund.customer or row.payment.payer


def _lines(account: str) -> Iterator[list[Cell]]:
    now = clock.now()
    for row in owed.open_balances(account).select_related("refund", "payment").iterator():
        figures, since = row.figures, row.open_since or now
        yield [
            *(row.reference, row.account_id, row.payment.provider_id, _customer(row), row.currency),
            *(figures.money(getattr(figures, name)).major for name in _FIGURES),
            *(clock.local_date(since), (now - since).days),
        ]


@admin.register(Balance, site=site)
class BalanceAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (MenuItem("owed", "Owed", "balance", 15),)

    def get_urls(self) -> list[URLPattern]:
        return [
            self.page("owed/", owed_page, "owed"),
            self.page("owed/owed.csv", lambda request: export(request, "csv"), "owed_csv"),
            self.page("owed/owed.xlsx", lambda request: export(request, "xlsx"), "owed_xlsx"),
        ]
