"""Answers probes before any other middleware: they come by address and over plain HTTP."""

from collections.abc import Callable

from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest

from refunds.domain import rights
from refunds.domain.errors import DeskError
from refunds.project.monitoring import health
from refunds.project.monitoring.metrics import DeskCollector
from refunds.users.tokens import authenticate

View = Callable[[HttpRequest], HttpResponse]


def _text(sentence: str, status: int) -> HttpResponse:
    return HttpResponse(f"{sentence}\n", status=status, content_type="text/plain")


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    if cause := health.why_unhealthy():
        return _text(cause, 503)
    return _text("ok", 200)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    user = authenticate(token.strip()) if scheme.lower() == "bearer" else None
    if user is None:
        refusal = _text("Send an API token as: Authorization: Bearer TOKEN", 401)
        refusal["WWW-Authenticate"] = "Bearer"
        return refusal
    if not rights.READ_METRICS.allows(user):
        return _text("This needs the role monitor.", 403)
    figures = generate_latest(DeskCollector())
    return HttpResponse(figures, content_type="text/plain; version=0.0.4; charset=utf-8")


PROBES: dict[str, View] = {"/healthz": healthz, "/metrics": metrics}


def answer_probes(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        probe = PROBES.get(request.path.removesuffix("/"))
        if probe is None:
            return get_response(request)
        try:
            return probe(request)
        except (DatabaseError, DeskError):
            return _text("The database does not answer.", 503)

    return middleware
