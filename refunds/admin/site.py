"""The admin site: who gets in, and how a view answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from django.contrib import admin, messages
from django.contrib.auth.views import redirect_to_login
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods

from refunds.domain import rights
from refunds.domain.errors import Conflict, DeskError, NotAllowed, NotFound
from refunds.domain.roles import Role
from refunds.models import User

_STATUS: dict[type[DeskError], int] = {NotAllowed: 403, NotFound: 404, Conflict: 409}
_LEVELS = {"good": messages.SUCCESS, "warn": messages.WARNING, "bad": messages.ERROR}

Row = TypeVar("Row", bound=Model)
View = Callable[..., HttpResponseBase]


class DeskRequest(HttpRequest):
    """What a view gets: somebody is signed in."""

    user: User


@dataclass(frozen=True, slots=True)
class Nav:
    label: str
    icon: str  # A Material Symbols name.
    order: int
    count: Callable[[User], int | str] | None = None  # Runs on every page.
    roles: Sequence[Role] = ()  # Where it is for fewer than may open the page.


@dataclass(frozen=True, slots=True)
class Page:
    pattern: URLPattern
    roles: Sequence[Role]
    nav: Nav | None


class DeskSite(admin.AdminSite):
    """Signing in is allauth's, so the stock index, login and password views are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.disable_action("delete_selected")
        self.pages: dict[str, Page] = {}

    @property
    def admins(self) -> list[Any]:
        return list(self._registry.values())

    def get_urls(self) -> list[Any]:
        """Each admin's routes start at the root, not under its app and model."""
        urls = [url for model_admin in self.admins for url in model_admin.urls]
        return urls + [page.pattern for page in self.pages.values()]

    def has_permission(self, request: HttpRequest) -> bool:
        return isinstance(request.user, User) and rights.READ_REFUNDS.allows(request.user)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}  # A context processor gives the menu, to the sign-in pages too.

    def role_view(self, view: View, roles: Sequence[Role]) -> View:
        """Like `admin_view`, but someone without one of `roles` is told which they need."""

        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if not isinstance(request.user, User):
                is_get = request.method == "GET"
                return redirect_to_login(request.get_full_path() if is_get else "/")
            try:
                rights.Right(tuple(roles), needs_person=True).require(request.user)
                if question := request.POST.get("ask"):  # With scripts on, a dialog asks it.
                    return ask_first(request, question)
                return view(request, **arguments)
            except DeskError as error:
                context, status = {"reason": error.message}, _STATUS.get(type(error), 400)
                return render(request, "desk/refused.html", context, status=status)

        return never_cache(guarded)

    def page(
        self,
        route: str,
        *,
        name: str,
        roles: Sequence[Role] = rights.READ_REFUNDS.roles,
        nav: Nav | None = None,
        methods: Sequence[str] = ("GET", "HEAD"),
    ) -> Callable[[View], View]:
        def register(view: View) -> View:
            guarded = self.role_view(require_http_methods(list(methods))(view), roles)
            self.pages[name] = Page(path(route, guarded, name=name), roles, nav)
            return view

        return register

    def form(
        self, route: str, *, name: str, roles: Sequence[Role], nav: Nav | None = None
    ) -> Callable[[View], View]:
        """A page that posts to itself."""
        return self.page(route, name=name, roles=roles, nav=nav, methods=("GET", "HEAD", "POST"))

    def action(self, route: str, *, name: str, roles: Sequence[Role]) -> Callable[[View], View]:
        """A button. A refusal becomes a message on the page that it was pressed on."""

        def register(view: View) -> View:
            @wraps(view)
            def act(request: DeskRequest, **arguments: Any) -> HttpResponseBase:
                try:
                    return view(request, **arguments)
                except DeskError as error:
                    return back(request, error.message, tone="bad")

            self.page(route, name=name, roles=roles, methods=("POST",))(act)
            return view

        return register


def found(rows: QuerySet[Row], what: str) -> Row:
    if (row := rows.first()) is None:
        raise NotFound("not_found", f"There is no such {what}.")
    return row


def origin_of(request: HttpRequest) -> str:
    """The page that the form was on, provided that it is one of ours."""
    origin = request.POST.get("origin") or request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
    return origin if is_ours and "://" in origin else "/"


def tell(request: HttpRequest, message: str, tone: str = "good") -> None:
    messages.add_message(request, _LEVELS.get(tone, messages.INFO), message)


def back(request: HttpRequest, message: str = "", tone: str = "good") -> HttpResponse:
    tell(request, message, tone)  # Django drops an empty message.
    return redirect(origin_of(request))


def ask_first(request: HttpRequest, question: str, **context: Any) -> HttpResponse:
    """A page whose button posts the same form again."""
    origin = origin_of(request)
    posted = dict(request.POST.lists()) | {"origin": [origin], "ask": [], "csrfmiddlewaretoken": []}
    fields = [(name, value) for name, values in posted.items() for value in values]
    context |= {"question": question, "fields": fields, "origin": origin}
    return render(request, "admin/confirm.html", context)


site = DeskSite()
