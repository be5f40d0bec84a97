"""What every ModelAdmin here is built on: rows are read-only, and roles alone grant access."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import URLPattern, path
from django.views.decorators.http import require_http_methods

from refunds.admin.shortcuts import DeskRequest, View, back, give_note_back, origin_of, tell
from refunds.admin.site import site
from refunds.domain import rights
from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.rights import Role
from refunds.models import User
from refunds.queries import search
from refunds.queries.rows import keyset_page


@dataclass(frozen=True, slots=True)
class MenuItem:
    url_name: str
    label: str
    icon: str  # A Material Symbols name.
    order: int
    roles: Sequence[Role] = ()  # By default, those of its admin.
    count: Callable[[User], int | str] | None = None  # Runs on every page.


class KeysetChangeList(ChangeList):
    """Pages by `?before=`, with no count and no OFFSET, so a long table costs no more."""

    model_admin: Any
    list_display: Any

    def get_filters_params(self, params: Any = None) -> dict[str, Any]:
        """Only `list_filter` filters. Django would also take any column, indexed or secret."""
        known = {getattr(each, "parameter_name", each) for each in self.list_filter}
        return {name: values for name, values in self.filter_params.items() if name in known}

    def get_results(self, request: HttpRequest) -> None:
        before = request.GET.get(self.model_admin.cursor) or None
        try:
            self.result_list, self.next_before = self.model_admin.page_of(self.queryset, before)
        except (ValidationError, ValueError):
            raise InvalidInput("invalid", "There is no such page of this list.") from None
        self.result_count = len(self.result_list)

    def next_url(self) -> str:
        return self.get_query_string({self.model_admin.cursor: self.next_before})

    def rows(self) -> Iterator[list[tuple[Any, object]]]:
        """Each row as pairs of a column of `list_display` and its value."""
        return ([(each, each(row)) for each in self.list_display] for row in self.result_list)


class NumberedChangeList(KeysetChangeList):
    """Pages by `?page=`, with a count and an OFFSET: only for a short list."""

    def get_results(self, request: HttpRequest) -> None:
        rows = self.queryset.order_by(*self.model_admin.ordering)
        paginator = self.model_admin.get_paginator(request, rows, self.list_per_page)
        self.page, self.next_before = paginator.get_page(request.GET.get("page")), None
        self.result_list, self.result_count = list(self.page), paginator.count


def choice_filter(field: str, everything: str, choices: Callable[[], Iterable[Any]]) -> Any:
    """A drop-down list for `field`. `everything` is its first choice."""

    class ChoiceFilter(admin.SimpleListFilter):
        template = "admin/choice_filter.html"
        parameter_name, title, first_choice = field, field.capitalize(), everything

        def lookups(self, request: HttpRequest, model_admin: Any) -> Iterable[Any]:
            return choices()

        def has_output(self) -> bool:
            return True

        def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> QuerySet[Any]:
            if not (value := self.value()):
                return queryset
            if value not in (str(choice) for choice, _ in self.lookup_choices):
                raise InvalidInput("invalid", f"{self.title}: that is not one of the choices.")
            return queryset.filter(**{field: value})

    return ChoiceFilter


def searched(request: HttpRequest, rows: QuerySet[Any], size: int) -> QuerySet[Any]:
    """For `get_search_results`, which Django calls after it has applied the filters."""
    text = request.GET.get("q", "").strip()  # Django would drop a term that it finds invalid.
    before = request.GET.get("before") or None
    try:
        return search.one_page(rows, text, after=before, size=size) if text else rows
    except ValidationError:
        raise InvalidInput("invalid", "There is no such page of this list.") from None


class ReadOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Has no add, change or delete view: `get_urls` lists every page, and services write."""

    roles: Sequence[Role] = rights.READ_REFUNDS.roles
    menu: Sequence[MenuItem] = ()
    ordering: ClassVar[Any] = ("-pk",)
    changelist = KeysetChangeList
    cursor = "before"  # The name of the page's key in the address.
    list_per_page = 50
    show_facets = admin.ShowFacets.NEVER

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return isinstance(request.user, User) and request.user.has_role(*self.roles)

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return self.changelist

    def changelist_view(self, request: Any, extra_context: Any = None) -> Any:
        response: Any = super().changelist_view(request, extra_context)
        if "cl" in (context := getattr(response, "context_data", None) or {}):
            context |= self.list_context(request, context["cl"])
        return response

    def page_of(self, rows: QuerySet[Any], before: str | None) -> tuple[list[Any], Any]:
        return keyset_page(rows, after=before, size=self.list_per_page)

    def list_context(self, request: DeskRequest, changelist: Any) -> dict[str, Any]:
        """What the list's template shows besides the rows."""
        return {}

    def page(
        self, route: str, view: View, name: str, roles: Iterable[Role] = (), methods: str = "GET"
    ) -> URLPattern:
        """`route` starts at the site's root. `roles` are by default this admin's."""
        view = require_http_methods(methods.replace("GET", "GET HEAD").split())(view)
        return path(route, site.role_view(view, tuple(roles or self.roles)), name=name)

    def form_page(
        self, route: str, view: View, name: str, roles: Iterable[Role] = ()
    ) -> URLPattern:
        """A page that posts to itself, as a changelist with actions does."""
        return self.page(route, view, name, roles, "GET POST")

    def button(self, route: str, view: View, name: str, roles: Iterable[Role] = ()) -> URLPattern:
        """A POST. A refusal becomes a message on the page that it came from."""

        @wraps(view)
        def press(request: DeskRequest, **arguments: Any) -> HttpResponseBase:
            request.page_address = origin_of(request)
            try:
                return view(request, **arguments)
            except DeskError as error:
                tell(request, error.message, "bad")
                give_note_back(request)
                return back(request)

        return self.page(route, press, name, roles, "POST")
