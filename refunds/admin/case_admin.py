"""The admin of cases. The grouped queue stands in for its changelist."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern

from refunds.admin import cases
from refunds.admin.actions import ActionAdmin
from refunds.admin.base import MenuItem
from refunds.admin.queue import queue
from refunds.admin.site import View, back, site
from refunds.domain import rights
from refunds.models import Case


@admin.register(Case, site=site)
class CaseAdmin(ActionAdmin):
    roles = rights.READ_BACK_OFFICE.roles
    menu = (MenuItem("index", "Review queue", "inbox", 10),)
    actions = cases.ACTIONS

    def get_queryset(self, request: HttpRequest) -> QuerySet[Case]:
        return Case.objects.select_related("refund", "payment")

    def get_urls(self) -> list[URLPattern]:
        one, closers = "cases/<uuid:case_id>/", rights.CLOSE_CASE.roles
        assign, close = _for_one(cases.assign), _for_one(cases.close)
        return [
            self.page("", queue, "index", rights.READ_REFUNDS.roles),
            self.page(one, cases.case_page, "case"),
            self.button(f"{one}assign/", assign, "case_assign", rights.ASSIGN_CASE.roles),
            self.button(f"{one}note/", cases.note, "case_note", rights.NOTE_CASE.roles),
            self.button(f"{one}close/", close, "case_close", closers),
            self.button(f"{one}keep-open/", cases.keep_open, "case_keep_open", closers),
            self.actions_url("cases/actions/", "case_actions"),
        ]


def _for_one(do: Callable[[Any, UUID], tuple[str, str]]) -> View:
    return lambda request, case_id: back(request, *do(request, case_id))
