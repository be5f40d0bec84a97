"""Answers probes before any other middleware: they come by address and over plain HTTP."""

import tempfile
from collections.abc import Callable

from django.db import Error as DatabaseError
from django.db import OperationalError, connection, transaction
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe
from prometheus_client import generate_latest

from refunds.domain import rights
from refunds.domain.errors import DeskError
from refunds.project.monitoring.metrics import DeskCollector
from refunds.users.tokens import authenticate, token_in

INSUFFICIENT_RESOURCES = ("53100", "53400")  # A full disk, and a quota on temporary files.
View = Callable[[HttpRequest], HttpResponse]


def _text(sentence: str, status: int) -> HttpResponse:
    return HttpResponse(f"{sentence}\n", status=status, content_type="text/plain")


@require_safe
@never_cache
def healthz(request: HttpRequest) -> HttpResponse:
    """Whether it could store a request now. A database on a full disk still answers reads."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL work_mem = '64kB'")
            # These rows outgrow that memory, so PostgreSQL writes a file of 140 kB and deletes it.
            # Changing a row would prove less: it can fit in a page that is already there.
            cursor.execute(
                "SELECT count(*), current_setting('transaction_read_only')::bool "
                "FROM generate_series(1, 10000)"
            )
            _, is_read_only = cursor.fetchone()
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", "") in INSUFFICIENT_RESOURCES:
            return _text("The database has no disk space left.", 503)
        raise
    if is_read_only:  # A replica, or a hosted database that has run out of space.
        return _text("The database is read-only.", 503)
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(64 * 1024))
    except OSError:
        return _text("The folder for temporary files is full or closed, so uploads fail.", 503)
    return _text("ok", 200)


@require_safe
@never_cache
def metrics(request: HttpRequest) -> HttpResponse:
    token = token_in(request.headers.get("Authorization", ""))
    user = authenticate(token) if token else None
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
