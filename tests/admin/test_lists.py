"""What holds for the changelists other than that of refunds."""

import html
import re

import pytest
from django.core.files.base import ContentFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reconciliation.reports.importing import upload_report
from refunds.admin.base import ReadOnlyAdmin
from refunds.admin.batches import BatchAdmin
from refunds.admin.people import UserAdmin
from refunds.models import User
from refunds.outbound.deliveries import open_deliveries
from refunds.services.accounts import pause_account, resume_account
from refunds.services.batches.importing import import_file
from tests.admin.test_every_page import HOSTILE
from tests.api.support import waiting_delivery
from tests.batches.files import as_csv, rows_for

LISTS = ("batches", "deliveries", "people", "reports", "journal", "audit_log")


def add_rows(desk, number):
    name, operator = f"{HOSTILE}{number}", desk.cast.operator
    file = as_csv(rows_for(desk, 1, prefix=f"batch{number}"))
    import_file(file=file, name=f"{name}.csv", actor=desk.cast.requester)
    desk.sent(reference=name)
    open_deliveries("shop")
    User.objects.create(username=name)
    upload_report(account="stripe", file=ContentFile(b"a,b", name=name), actor=operator)
    pause_account(name="stripe", actor=operator, reason=name)
    resume_account(name="stripe", actor=operator)


@pytest.fixture
def reader(desk, as_):
    waiting_delivery(desk)
    add_rows(desk, 1)
    return as_("admin")


def test_text_stays_text_and_more_rows_take_no_more_queries(desk, reader):
    def count(name):
        with CaptureQueriesContext(connection) as queries:
            page = reader.get(name).text
        assert "&lt;img src=x" in page, name
        assert "<img src=x" not in page, name
        return sum("django_session" not in query["sql"] for query in queries)

    count("people")  # A session's first request does work of its own.
    few = {name: count(name) for name in LISTS}
    add_rows(desk, 2)
    assert {name: count(name) for name in LISTS} == few


def test_the_links_between_pages_reach_every_row_once(desk, reader, monkeypatch):
    add_rows(desk, 2)
    whole = {name: reader.get(name).context["cl"].result_list for name in LISTS}
    for model_admin in (ReadOnlyAdmin, BatchAdmin, UserAdmin):
        monkeypatch.setattr(model_admin, "list_per_page", 1)

    for name, expected in whole.items():
        page = reader.get(name)
        rows = list(page.context["cl"].result_list)
        while link := re.search(r'href="([^"]+)">(?:Next|Older)', page.text):
            page = reader.client.get(page.request["PATH_INFO"] + html.unescape(link[1]))
            rows += page.context["cl"].result_list
        assert len(rows) > 1, name
        assert rows == expected, name


def test_an_address_cannot_filter_or_sort_by_another_column(reader):
    for name in LISTS:
        plain = reader.get(name).context["cl"].result_list
        odd = reader.get(name, password__startswith="x", pk="0", o="-1.2", page="x", p="9", all="")
        assert odd.context["cl"].result_list == plain, name


def test_days_that_make_no_sense_are_named_and_list_nothing(reader):
    for name in ("journal", "audit_log"):
        page = reader.get(name, first_day="2026-03-09", last_day="2026-03-01")
        assert "The last day is before the first." in page.words
        assert page.context["cl"].result_list == []
