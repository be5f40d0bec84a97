"""Delivers webhooks and runs sweeps inline, as the worker would."""

from datetime import timedelta

from django.test import Client

from reconciliation import processing
from reconciliation.sweep import rounds
from refunds import configuration
from refunds.models import Account


def post(desk, hook, *, account=None, body=None):
    """One delivery over HTTP. It is only stored: `listen` acts on it."""
    headers = {name: v for name, v in hook.headers.items() if name.lower() != "content-type"}
    return Client(enforce_csrf_checks=True).post(
        f"/webhooks/{account or desk.account}/",
        hook.body if body is None else body,
        content_type="application/json",
        headers={"host": "localhost", **headers},
    )


def listen(desk, **after):
    """Let time pass, then act on all notices and sweeps that are due. Gives how many steps."""
    desk.clock.advance(**after)
    names = configuration.current().accounts
    return sum(processing.drain(name, time_box=timedelta(minutes=10)) for name in names)


def deliver(desk, hooks=None):
    """Post each (by default, the provider's whole outbox) and act on it before the next."""
    for hook in desk.provider.take_webhooks() if hooks is None else hooks:
        answer = post(desk, hook)
        assert answer.status_code == 200, answer.content
        listen(desk)


def sweep(desk):
    """Move the clock on by one sweep interval, and run the sweep that is then due."""
    interval = rounds.interval_of(Account.objects.get(pk=desk.account))
    return listen(desk, seconds=interval.total_seconds())
