"""A browser that has signed in before has its own count of wrong passwords.

So a stranger who knows a name cannot lock its owner out. The cookie opens nothing by itself.
"""

import hashlib
import secrets
from datetime import timedelta

from django.conf import settings
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse

from refunds.models import User

REMEMBERED_FOR = timedelta(days=90)
_REMEMBERED_IN = "device_epoch"


def known_device(request: HttpRequest, user: User) -> str | None:
    key = _key(user, request.COOKIES.get(_cookie(user), ""))
    return key if cache.get(key) else None


def remember(request: HttpRequest, response: HttpResponse, user: User) -> None:
    """Once in a session, and again if that session outlives the user's others."""
    if request.session.get(_REMEMBERED_IN) == user.session_epoch:
        return
    request.session[_REMEMBERED_IN] = user.session_epoch
    if former := known_device(request, user):
        cache.delete(former)
    token = secrets.token_hex(24)
    cache.set(_key(user, token), True, REMEMBERED_FOR.total_seconds())
    response.set_cookie(
        _cookie(user),
        token,
        max_age=REMEMBERED_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )


def _cookie(user: User) -> str:
    return f"device-{user.pk}"


def _key(user: User, token: str) -> str:
    """Covers the epoch, so that a reset forgets every device."""
    return (
        f"device:{hashlib.sha256(f'{user.pk}:{user.session_epoch}:{token}'.encode()).hexdigest()}"
    )
