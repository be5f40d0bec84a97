"""Gives every refusal and fault under /api/ one shape: a code, a sentence and a field."""

import logging
from collections.abc import Callable
from typing import Any

from django.core.exceptions import BadRequest, DisallowedHost, SuspiciousOperation
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from rest_framework import exceptions

from refunds.domain.errors import Conflict, DeskError, InvalidInput, NotAllowed, NotFound

logger = logging.getLogger(__name__)

View = Callable[[HttpRequest], HttpResponse]
_STATUSES = {InvalidInput: 400, NotAllowed: 403, NotFound: 404, Conflict: 409}


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "body_too_large"


def error_reply(status: int, code: str, message: str, field: str | None = None) -> HttpResponse:
    error = {"code": code, "message": message, "field": field}
    return JsonResponse({"error": error}, status=status)


def reply_to(error: Exception, context: dict[str, Any]) -> HttpResponse:
    """DRF's exception handler."""
    if isinstance(error, DeskError):
        status = next((s for kind, s in _STATUSES.items() if isinstance(error, kind)), 503)
        return error_reply(status, error.code, error.message, error.field)
    if isinstance(error, exceptions.APIException):
        reply = error_reply(error.status_code, str(error.get_codes()), str(error.detail))
        if error.status_code == 401:
            reply["WWW-Authenticate"] = "Bearer"
        if error.status_code == 429:
            reply["Retry-After"] = "1"
        return reply
    if isinstance(error, BadRequest | SuspiciousOperation):
        return error_reply(400, "bad_request", "The request is malformed, or has too many parts.")
    if isinstance(error, OperationalError | InterfaceError):
        logger.warning("The API waits for the database: %s", error)
        message = "The database does not answer. Send the same request again."
        reply = error_reply(503, "database_unavailable", message)
        reply["Retry-After"] = "5"
        return reply
    logger.error("The API failed on %s", context["request"].path, exc_info=error)
    return error_reply(500, "server_error", "The desk failed. Send the same request again.")


def explain_wrong_host(get_response: View) -> View:
    """Middleware. Django refuses an unknown host before any view, with a page that says nothing."""

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/"):
            try:
                request.get_host()
            except DisallowedHost:
                message = "The desk does not answer to this host name. Set public_url to it."
                return error_reply(400, "unknown_host", message)
        return get_response(request)

    return middleware
