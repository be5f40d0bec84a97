"""The journal: entries and balances for chosen days."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpResponseBase
from django.shortcuts import render
from django.urls import URLPattern

from reconciliation.admin.overview import outside_csv, overview_csv, overview_page, refunds_csv
from reconciliation.admin.periods import PeriodFilter, PeriodForm, file_name
from reconciliation.exports import journal, payouts
from reconciliation.general_ledger import journals, layouts
from refunds.admin.base import MenuItem, ReadOnlyAdmin
from refunds.admin.columns import cell, column
from refunds.admin.shortcuts import DeskRequest, download
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.text import clean_text
from refunds.models import JournalEntry
from refunds.queries.rows import get_or_refuse


class PostedFilter(PeriodFilter):
    def matching(self) -> QuerySet[JournalEntry]:
        entries = journal.entries(self.form.period(), self.form.cleaned_data["account"])
        return entries.select_related("posting")


@admin.register(JournalEntry, site=site)
class JournalAdmin(ReadOnlyAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (
        MenuItem("journal", "Journal", "menu_book", 71),
        MenuItem("overview", "Overview", "bar_chart", 55),
    )
    change_list_template = "desk/books/journal.html"
    list_filter = (PostedFilter,)
    list_display = (
        column("Posted", cell("desk/books/posted_on.html", "entry"), "nowrap"),
        column("Refund", cell("desk/books/entry.html", "entry"), "wide"),
        column("Debit", lambda row: row.debit_account, "labelled"),
        column("Credit", lambda row: row.credit_account, "labelled"),
        column("Amount", lambda row: row.money, "num"),
    )

    def get_urls(self) -> list[URLPattern]:
        return [
            self.page("journal/", self.changelist_view, "journal"),
            self.page("journal/entries.csv", journal_csv, "journal_csv"),
            self.page("journal/payouts/", payouts_page, "payouts"),
            self.page("journal/payouts.csv", payouts_csv, "payouts_csv"),
            self.page("overview/", overview_page, "overview"),
            self.page("overview/figures.csv", overview_csv, "overview_csv"),
            self.page("overview/refunds.csv", refunds_csv, "refunds_csv"),
            self.page("overview/outside-refunds.csv", outside_csv, "outside_csv"),
        ]

    def page_of(self, rows: QuerySet[Any], before: str | None) -> tuple[list[Any], Any]:
        """Newest day first. Many entries share a day, so the key is the day and the id."""
        if before:
            day = get_or_refuse(JournalEntry, pk=before).posted_on
            rows = rows.filter(posted_on__lte=day).exclude(posted_on=day, pk__gte=before)
        size = self.list_per_page
        found = list(rows.order_by("-posted_on", "-pk")[: size + 1])
        return found[:size], found[size - 1].pk if len(found) > size else None

    def list_context(self, request: DeskRequest, changelist: Any) -> dict[str, Any]:
        form = changelist.filter_specs[0].form
        balances = form.is_valid() and journal.balances(form.period(), form.cleaned_data["account"])
        return {"form": form, "balances": balances}


def journal_csv(request: DeskRequest) -> HttpResponseBase:
    form = PeriodForm(request.GET)
    found = journals.in_detail(journals.posted(form.period(), form.cleaned_data["account"]))
    rows = (row for each in found for row in layouts.rows(layouts.CSV, each))
    return download(file_name("journal", form.period()), layouts.CSV.header, rows)


def payouts_page(request: DeskRequest) -> HttpResponseBase:
    form = PeriodForm(request.GET)
    found = form.is_valid() and payouts.payouts(form.period(), form.cleaned_data["account"])
    return render(request, "desk/books/payouts.html", {"form": form, "payouts": found})


def payouts_csv(request: DeskRequest) -> HttpResponseBase:
    form = PeriodForm(request.GET)
    payout = clean_text(request.GET["payout"], field="payout") if "payout" in request.GET else None
    rows = payouts.rows(form.period(), form.cleaned_data["account"], payout)
    return download(file_name("payouts", form.period()), payouts.HEADER, rows)
