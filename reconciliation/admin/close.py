"""The month close screen."""

from datetime import date
from itertools import groupby

from django.contrib import admin
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import URLPattern

from reconciliation.close import closing, kept
from reconciliation.close.controls import MAX_LISTED
from reconciliation.close.figures import Day
from reconciliation.close.period import EARLIEST, LATEST, Period
from reconciliation.models import MonthClose
from refunds import clock
from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.shortcuts import DeskRequest, back
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.errors import Conflict, NotFound
from refunds.models import Account
from refunds.queries.rows import get_or_refuse

CHART_HEIGHT = 100
PAGE_SIZE = 25
_OUTCOMES = (("succeeded", "good"), ("unknown", "warn"), ("failed", "bad"))


@admin.register(MonthClose, site=site)
class MonthCloseAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (MenuItem("closes", "Month close", "event_available", 70),)

    def get_urls(self) -> list[URLPattern]:
        month = "close/<slug:account>/<int:year>-<int:month>/"
        return [
            self.page("close/", accounts_page, "closes"),
            self.page(month, month_page, "month"),
            self.button(f"{month}update/", update_month, "update_month", self.roles),
            self.button(f"{month}close/", close_month, "close_month", rights.CLOSE_MONTH.roles),
        ]


def accounts_page(request: DeskRequest) -> HttpResponse:
    last_month = Period.month_of(clock.local_date(clock.now())).month_before
    rows = []
    for account in Account.objects.order_by("pk").prefetch_related("closes"):
        closed = sorted((close.first_day for close in account.closes.all()), reverse=True)
        month = Period.month_of(closed[0]).month_after if closed else last_month
        rows.append({"account": account, "closed": closed[:12], "next": month.first_day})
    return render(request, "desk/books/closes.html", {"rows": rows})


def month_page(request: DeskRequest, account: str, year: int, month: int) -> HttpResponse:
    row, period = _which(account, year, month)
    closing.check_clock_again()
    close = closing.close_of(row, period)
    latest = None if close else kept.latest(row, period)
    figures, as_of = latest or (closing.figures_of(row, period), None)
    context = {
        "account": row,
        "month": period,
        "figures": figures,
        "as_of": as_of,
        "differences": Paginator(figures.differences, PAGE_SIZE).get_page(request.GET.get("page")),
        "most_remarks": None if request.GET.get("remarks") == "all" else MAX_LISTED,
        "close": close,
        "later_notes": closing.later_notes(close) if close else [],
        "note": request.session.pop(_draft_key(row, period), ""),
        "why_not": closing.why_not_closable(row, period),
        "gaps": _runs(figures.uncovered_days),
        "bars": _bars(figures.days),
        "outcomes": [
            (name, tone, sum(getattr(day, name) for day in figures.days))
            for name, tone in _OUTCOMES
        ],
        "days": f"first_day={period.first_day}&last_day={period.last_day}&account={row.name}",
    }
    return render(request, "desk/books/month.html", context)


def update_month(request: DeskRequest, account: str, year: int, month: int) -> HttpResponse:
    row, period = _which(account, year, month)
    if close := closing.close_of(row, period):
        return back(request, f"{close.closed_by} has closed the month meanwhile.", tone="warn")
    closing.figures_of(row, period)  # A large month's are kept for its page.
    return back(request, "The figures were worked out again.")


def close_month(request: DeskRequest, account: str, year: int, month: int) -> HttpResponse:
    row, period = _which(account, year, month)
    note = request.POST.get("note", "")
    seen = request.POST.get("seen", "")
    try:
        close = closing.close_month(
            account=row, month=period, actor=request.user, note=note, seen=seen
        )
    except Conflict:
        request.session[_draft_key(row, period)] = note  # The page comes back with it filled in.
        raise
    if close.closed_by_id != request.user.pk:
        also = " Your note is kept beside theirs." if note.strip() else ""
        return back(request, f"{close.closed_by} had closed the month already.{also}", tone="warn")
    return back(request, f"{period.first_day:%B %Y} is closed.")


def _draft_key(account: Account, month: Period) -> str:
    return f"month_note:{account.name}:{month.first_day}"


def _which(account: str, year: int, month: int) -> tuple[Account, Period]:
    if not (EARLIEST.year <= year <= LATEST.year and 1 <= month <= 12):
        raise NotFound("not_found", "There is no such month.")
    return get_or_refuse(Account, pk=account), Period.month_of(date(year, month, 1))


def _runs(days: list[date]) -> list[Period]:
    runs = groupby(enumerate(days), key=lambda each: each[1].toordinal() - each[0])
    return [Period(run[0][1], run[-1][1]) for run in (list(group) for _, group in runs)]


def _bars(days: list[Day]) -> list[dict[str, object]]:
    tallest = max(day.succeeded + day.unknown + day.failed for day in days) or 1
    bars: list[dict[str, object]] = []
    for day in days:
        top, parts = CHART_HEIGHT, []
        for name, tone in _OUTCOMES:
            if count := getattr(day, name):
                height = max(2, count * (CHART_HEIGHT - 4) // tallest)
                top -= height
                parts.append({"tone": tone, "y": top, "height": height})
        bars.append({"day": day, "parts": parts})
    return bars
