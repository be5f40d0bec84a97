"""What surrounds every page: the menu, and the warning that the worker has stopped."""

from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from refunds.admin.site import site
from refunds.domain import rights
from refunds.models import User
from refunds.queries import workers


def context(request: HttpRequest) -> dict[str, Any]:
    """Templates call these, so a page with no menu pays for no query."""
    user = getattr(request, "user", None)
    if not isinstance(user, User) or user.is_service:
        return {}
    return {
        "navigation": lambda: _navigation(user, request.path),
        "worker_is_silent": lambda: not workers.is_any_running(),
        "may": {name.lower(): right.allows(user) for name, right in rights.BY_NAME.items()},
    }


def _navigation(user: User, path: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = [
        {
            "item": item,
            "url": reverse(f"admin:{item.url_name}"),
            "count": item.count and item.count(user),
        }
        for model_admin in site.admins
        for item in model_admin.menu
        if user.has_role(*(item.roles or model_admin.roles))
    ]
    if above := [entry for entry in entries if path.startswith(entry["url"])]:
        nearest = max(above, key=lambda entry: len(entry["url"]))
        nearest["is_current"] = nearest["url"] != "/" or path == "/" or path.startswith("/cases/")
    return sorted(entries, key=lambda entry: entry["item"].order)
