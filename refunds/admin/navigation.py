"""What surrounds every page: the navigation and the worker's pulse."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from refunds import clock
from refunds.admin.site import site
from refunds.domain import rights
from refunds.models import Heartbeat, User


def frame(request: HttpRequest) -> dict[str, Any]:
    """Templates call these, so a page with no frame pays for no query."""
    user = getattr(request, "user", None)
    if not isinstance(user, User) or user.is_service:
        return {}
    return {
        "navigation": lambda: _navigation(user, request.path),
        "worker_is_silent": _worker_is_silent,
        "may": dict.fromkeys(user.roles, True),
        "is_back_office": rights.READ_BACK_OFFICE.allows(user),
    }


def _navigation(user: User, path: str) -> list[dict[str, Any]]:
    entries: list[dict[str, Any]] = [
        {
            "nav": page.nav,
            "url": reverse(f"admin:{name}"),
            "count": page.nav.count(user) if page.nav.count else 0,
        }
        for name, page in site.pages.items()
        if page.nav and user.has_role(*(page.nav.roles or page.roles))
    ]
    entries += [
        {
            "nav": item,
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
    return sorted(entries, key=lambda entry: entry["nav"].order)


def _worker_is_silent() -> bool:
    lately = clock.now() - timedelta(seconds=Heartbeat.SILENT_AFTER_SECONDS)
    return not Heartbeat.objects.filter(seen_at__gte=lately).exists()
