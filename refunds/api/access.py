"""Who may call, and how often."""

import threading
from collections import Counter
from collections.abc import Callable
from time import monotonic
from typing import Any, TypeVar

from rest_framework import exceptions
from rest_framework.authentication import BaseAuthentication
from rest_framework.permissions import BasePermission
from rest_framework.request import Request
from rest_framework.throttling import BaseThrottle

from refunds import configuration
from refunds.domain.rights import Right
from refunds.models import User
from refunds.users.tokens import authenticate, token_in

Handler = TypeVar("Handler")


def needs(right: Right) -> Callable[[Handler], Handler]:
    def mark(handler: Handler) -> Handler:
        vars(handler)["right"] = right
        return handler

    return mark


class BearerToken(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, str] | None:
        token = token_in(request.headers.get("Authorization", ""))
        if token is None:
            return None
        user = authenticate(token)
        if user is None:
            message = "The token is unknown or revoked, or its user is disabled."
            raise exceptions.AuthenticationFailed(message, "invalid_token")
        return user, token

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class HasRole(BasePermission):
    """A handler that names no right is open to nobody."""

    def has_permission(self, request: Request, view: Any) -> bool:
        if not isinstance(request.user, User):
            message = "Send an API token in the header Authorization: Bearer TOKEN."
            raise exceptions.NotAuthenticated(message, "missing_token")
        method = str(request.method)
        if method not in view.allowed_methods:
            raise exceptions.MethodNotAllowed(method)
        getattr(getattr(view, method.lower()), "right", Right(())).require_role(request.user)
        return True


class TokenRate(BaseThrottle):
    """Counted in each web process's memory, so that the limit costs no query."""

    _lock = threading.Lock()
    _second = 0
    _calls: Counter[object] = Counter()

    def allow_request(self, request: Request, view: Any) -> bool:
        limit = configuration.current().api.requests_per_second
        with TokenRate._lock:
            second = int(monotonic())
            if second != TokenRate._second:
                TokenRate._second, TokenRate._calls = second, Counter()
            TokenRate._calls[request.auth] += 1
            if TokenRate._calls[request.auth] <= limit:
                return True
        message = f"This token made over {limit} requests in a second. Try again in a second."
        raise exceptions.Throttled(detail=message, code="rate_limited")
