"""Takes a provider's webhook: verify, store, answer. `provider_events` acts on it later."""

import logging
from contextlib import suppress

from django.contrib.auth.decorators import login_not_required
from django.db import Error as DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt

from reconciliation.inbound import provider_events
from refunds import clients, clock, configuration
from refunds.domain.evidence import Source
from refunds.providers.base import Adapter
from refunds.providers.events import ProviderEvent, Verdict
from refunds.queries.account_names import current_name

logger = logging.getLogger(__name__)
MAX_BYTES = 2**20


@csrf_exempt
@login_not_required
def receive(request: HttpRequest, account: str) -> HttpResponse:
    if request.method != "POST":
        return _answer(405, "A webhook is sent with POST.", Allow="POST")
    account = current_name(account)
    if account not in configuration.current().accounts:
        return _answer(404, "There is no such account.")
    body = request.read(MAX_BYTES + 1)
    if len(body) > MAX_BYTES:
        return _answer(413, f"A webhook can be {MAX_BYTES // 2**20} MB at most.")
    adapter = clients.adapter_for(account)
    with suppress(DatabaseError):  # Storing it will say so.
        clock.follow_database()
    check = adapter.verify_webhook(body, request.headers, now=clock.now())
    if check.verdict != Verdict.GENUINE:
        return _answer(400 if check.verdict == Verdict.REJECTED else 503, check.detail)
    keyed = {}
    for number, event in enumerate(_read(adapter, body)):
        if event.not_ours:
            logger.warning("A webhook was ignored. %s", event.not_ours, extra={"account": account})
        else:
            keyed[f"{check.event_id}:{number}"] = event
    try:
        provider_events.store(account, Source.WEBHOOK, keyed)
    except DatabaseError:
        logger.exception("A webhook could not be stored.", extra={"account": account})
        return _answer(503, "The webhook could not be stored. Send it again.")
    return HttpResponse(adapter.webhook_acknowledgement, content_type="text/plain")


def _read(adapter: Adapter, body: bytes) -> tuple[ProviderEvent, ...]:
    """A provider may hold back every later event while we refuse one, so this never fails."""
    try:
        return adapter.read_webhook(body)
    except Exception as error:  # Its text may quote the body, so only its type is told.
        problem = f"Reading it failed ({type(error).__name__})."
        return (ProviderEvent(kind="event", unreadable=problem),)


def _answer(status: int, sentence: str, **headers: str) -> HttpResponse:
    return HttpResponse(f"{sentence}\n", status=status, content_type="text/plain", headers=headers)
