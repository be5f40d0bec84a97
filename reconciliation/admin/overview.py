"""The overview, its figures as a file, and the refunds behind a figure as a file."""

from datetime import timedelta

from django.http import HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import render

from reconciliation import overview
from reconciliation.admin.periods import PeriodForm, file_name
from reconciliation.close.period import Period
from reconciliation.exports import outside as outside_file
from reconciliation.exports import refunds as refunds_file
from refunds import clock
from refunds.admin.shortcuts import DeskRequest, download
from refunds.domain.text import MAX_NAME_LENGTH, clean_text
from refunds.queries import groups, outside
from refunds.queries.refunds import matching

HEADER = ("chart", "figure", "amount", "currency", "refunds", "out_of")


def overview_page(request: DeskRequest) -> HttpResponse:
    form = _form(request)
    charts = overview.charts(form.period(), form.cleaned_data["account"]) if form.is_valid() else []
    return render(request, "desk/books/overview.html", {"form": form, "charts": charts})


def overview_csv(request: DeskRequest) -> HttpResponseBase:
    form = _form(request)
    rows = [
        (
            *(chart.title, each.label),
            *((each.money.major, each.money.currency) if each.money else (None, None)),
            *(each.count, each.out_of or None),
        )
        for chart in overview.charts(form.period(), form.cleaned_data["account"])
        for each in chart.figures
    ]
    return download(file_name("overview", form.period()), HEADER, rows)


def refunds_csv(request: DeskRequest) -> HttpResponseBase:
    """Takes the filters of the list of refunds."""
    asked = {name: request.GET.get(name, "") for name in ("q", "state", "account", *groups.NAMES)}
    own = {
        name: value
        for name in ("q", "state", "account")
        if (value := clean_text(asked[name], field=name, limit=MAX_NAME_LENGTH))
    }
    refunds = groups.narrowed(matching(**own), asked)
    return download("refunds.csv", refunds_file.HEADER, refunds_file.rows(refunds))


def outside_csv(request: DeskRequest) -> HttpResponseBase:
    """Takes the filters of the list of outside refunds."""
    asked = request.GET.dict()
    exact = {
        name: value
        for name in ("status", "account")
        if (value := clean_text(asked.get(name, ""), field=name, limit=MAX_NAME_LENGTH))
    }
    rows = outside.narrowed(outside.outside_refunds().filter(**exact), asked)
    return download("outside-refunds.csv", refunds_file.HEADER, outside_file.rows(rows))


def _form(request: DeskRequest) -> PeriodForm:
    """The last twelve months, until other days are chosen."""
    month = Period.month_of(clock.local_date(clock.now()))
    asked = QueryDict(mutable=True)
    asked["first_day"] = str((month.first_day - timedelta(days=320)).replace(day=1))
    asked.update(request.GET)
    return PeriodForm(asked)
