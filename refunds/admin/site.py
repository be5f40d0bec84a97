"""The admin site: who gets in, and what they are told when a view refuses."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

from django.contrib import admin
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from refunds.admin import unsent_forms
from refunds.admin.shortcuts import View, ask_first, origin_of
from refunds.domain import rights
from refunds.domain.errors import Conflict, DeskError, NotAllowed, NotFound
from refunds.domain.rights import Role
from refunds.models import User

_STATUS: dict[type[DeskError], int] = {NotAllowed: 403, NotFound: 404, Conflict: 409}


class DeskSite(admin.AdminSite):
    """Signing in is allauth's, so the stock index, login and password views are left out."""

    def __init__(self) -> None:
        super().__init__()
        self.disable_action("delete_selected")

    @property
    def admins(self) -> list[Any]:
        return list(self._registry.values())

    def get_urls(self) -> list[Any]:
        """Each admin's routes start at the root, not under its app and model."""
        return [url for model_admin in self.admins for url in model_admin.urls]

    def has_permission(self, request: HttpRequest) -> bool:
        return isinstance(request.user, User) and rights.READ_REFUNDS.allows(request.user)

    def each_context(self, request: HttpRequest) -> dict[str, Any]:
        return {}  # A context processor gives the menu, to the sign-in pages too.

    def role_view(self, view: View, roles: Sequence[Role]) -> View:
        """Like `admin_view`, but someone without one of `roles` is told which they need."""

        @wraps(view)
        def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
            if not isinstance(request.user, User):
                if request.method == "POST":
                    return unsent_forms.keep(request, origin=origin_of(request))
                return redirect_to_login(request.get_full_path())
            if request.method == "POST":
                unsent_forms.forget(request)
                _normalise_line_breaks(request)
            try:
                rights.Right(tuple(roles), needs_person=True).require(request.user)
                if question := request.POST.get("ask"):  # With scripts on, a dialog asks it.
                    return ask_first(request, question)
                return view(request, **arguments)
            except DeskError as error:
                context, status = {"reason": error.message}, _STATUS.get(type(error), 400)
                return render(request, "desk/refused.html", context, status=status)

        return never_cache(guarded)


site = DeskSite()


def _normalise_line_breaks(request: HttpRequest) -> None:
    """A browser counts a line break as one character against a limit, but sends it as two."""
    request.POST = data = request.POST.copy()  # type: ignore[assignment]
    for name, values in list(data.lists()):
        data.setlist(name, [value.replace("\r\n", "\n") for value in values])
