from django.core.paginator import Paginator
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from reconciliation.admin.periods import READERS, PeriodForm, download
from reconciliation.exports import journal
from refunds.admin.site import DeskRequest, Nav, site

PAGE_SIZE = 50


@site.page("journal/", name="journal", roles=READERS, nav=Nav("Journal", "menu_book", 71))
def journal_page(request: DeskRequest) -> HttpResponse:
    form = PeriodForm(request.GET)
    context: dict[str, object] = {"form": form}
    if form.is_valid():
        which = form.period(), form.cleaned_data["account"]
        entries = journal.entries(*which).select_related("posting").order_by("-posted_on", "-pk")
        context["page"] = Paginator(entries, PAGE_SIZE).get_page(request.GET.get("page"))
        context["balances"] = journal.balances(*which)
    return render(request, "desk/books/journal.html", context)


@site.page("journal/entries.csv", name="journal_csv", roles=READERS)
def journal_csv(request: DeskRequest) -> StreamingHttpResponse:
    form = PeriodForm(request.GET)
    period = form.period()
    rows = journal.rows(period, form.cleaned_data["account"])
    return download("journal", period, journal.HEADER, rows)
