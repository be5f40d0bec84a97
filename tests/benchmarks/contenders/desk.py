"""The desk: its own operations to request and approve, and its own `worker` command."""

# ruff: noqa: E402

import os
import sys
import time
from functools import cache

import django

from tests.benchmarks.contenders import main

os.environ["DJANGO_SETTINGS_MODULE"] = "refunds.project.settings"
if sys.argv[1:] == ["work"]:
    os.execv(sys.executable, [sys.executable, "-m", "refunds.project", "worker"])
django.setup()

from refunds import clients
from refunds.domain.evidence import Outcome, Reply
from refunds.domain.intent import make_intent
from refunds.domain.money import Money
from refunds.models import Account, Refund, User
from refunds.project.schema import prepare_database
from refunds.services.approving import add_approval, approve_refund
from refunds.services.lookups import read_unclaimed
from refunds.services.requesting import add_intents
from refunds.store.commit import commit
from refunds.worker import resolver

PAGE = 500
refund_ids = {}


@cache
def user(role):
    return User.objects.create(username=role, roles=[role])


def pages(items):
    return (items[start : start + PAGE] for start in range(0, len(items), PAGE))


def want(payments, account="stripe"):
    terms = {"account": account, "money": Money(10_00, "USD"), "reason": "Item returned"}
    actor = user("requester")
    for page in pages(payments):
        intents = [make_intent(reference=f"{account}-{p}", payment=p, **terms) for p in page]
        for each in commit(lambda unit, intents=intents: add_intents(unit, intents, actor=actor)):
            refund_ids[each.refund.payment_reference] = each.refund.pk


def release(payments):
    actor = user("approver")
    if len(payments) == 1:
        approve_refund(refund_id=refund_ids[payments[0]], actor=actor)
        return

    def approve(unit, page):
        unit.lock_refunds(page)
        for pk in page:
            add_approval(unit, unit.refund(pk), actor=actor, note="", seen=None)

    for page in pages([refund_ids[payment] for payment in payments]):
        commit(lambda unit, page=page: approve(unit, page))


def unfinished(account="stripe"):
    states = ["awaiting_approval", "approved", "sending", "unknown", "pending", "failed"]
    return Refund.objects.filter(account=account, state__in=states).count()


def lose_replies(payments):
    """Send each for real, and store what a dead connection would have told."""
    lost = Reply(outcome=Outcome.UNKNOWN, detail="The connection closed.")
    adapter = clients.adapter_for("stripe")
    send = adapter.send
    adapter.send = lambda *request, **deadline: send(*request, **deadline) and lost
    for payment in payments:  # Past the worker's stop on a run of unknown outcomes.
        Account.objects.update(failed_sends=0)
        resolver.advance(read_unclaimed(refund_ids[payment]))
    Account.objects.update(failed_sends=0)
    time.sleep(6)  # Until the first recheck is due for all.


calls = {"want": want, "release": release, "unfinished": unfinished, "lose_replies": lose_replies}
main(work=None, set_up=prepare_database, **calls)
