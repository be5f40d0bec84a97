"""The background jobs of this app."""

import time
from datetime import timedelta

from django.contrib.sessions.backends.db import SessionStore
from django.db.models import Exists, OuterRef
from django.db.models.functions import Now
from django_q.models import Task
from more_itertools import chunked

from refunds import clock, configuration
from refunds.api import webhook_sender
from refunds.domain.cases import CaseKind
from refunds.domain.states import State
from refunds.jobs import TIME_BOX, Job
from refunds.models import Account, CacheEntry, Case, PasswordLink, Refund
from refunds.models.batch import Verdict
from refunds.outbound import deliveries
from refunds.queries.outside import unannounced
from refunds.services.batches import deciding, uploads
from refunds.store.commit import commit
from refunds.store.payment_aggregate import settings_of

RESULTS_KEPT_FOR = timedelta(days=7)


def work_on_uploads() -> None:
    """One file a run, however long it takes: it is stored whole or not at all."""
    uploads.expired_uploads(clock.now()).delete()
    if upload_id := uploads.due_uploads().values_list("pk", flat=True).first():
        uploads.advance(upload_id)


def carry_out_decisions() -> None:
    """Cancellations and rejections first: an approval gives way as soon as one arrives."""
    ends_at = time.monotonic() + TIME_BOX.total_seconds()
    stops = deciding.due_decisions().exclude(verdict=Verdict.APPROVED)
    known_stops = list(stops)

    def may_go_on() -> bool:
        newer = stops.exclude(pk__in=[stop.pk for stop in known_stops])
        return time.monotonic() < ends_at and not newer.exists()

    for decision in [*known_stops, *deciding.due_decisions().filter(verdict=Verdict.APPROVED)]:
        if may_go_on():
            deciding.carry_out(decision, may_go_on=may_go_on)


def review_overdue() -> None:
    """Opens the case of an overdue refund that no worker takes up, whatever keeps them from it."""
    stop_at = time.monotonic() + TIME_BOX.total_seconds()
    own_case = Case.objects.filter(refund=OuterRef("pk"), kind=CaseKind.OVERDUE, closed_at=None)
    unsent = Refund.objects.filter(~Exists(own_case), state=State.APPROVED, hold="")
    # An account that is stopped has one case for all of its refunds.
    working = Account.objects.filter(paused_at=None, read_trouble="", send_trouble="")
    for account in working.filter(merchant_problem=""):
        limit = timedelta(seconds=settings_of(account).unsent_overdue_seconds)
        overdue = unsent.filter(account=account, approved_at__lte=clock.now() - limit)
        ids = overdue.values_list("pk", flat=True).iterator()
        chunks = chunked(ids, 100)
        while time.monotonic() < stop_at and (some := next(chunks, [])):
            commit(lambda unit: unit.lock_refunds(some))  # Each commit derives its refunds' cases.


def take_in_outside_refunds() -> None:
    """Books and announces those that 0.1.0 stored. Any commit on their payment does that."""
    stop_at = time.monotonic() + TIME_BOX.total_seconds()
    waiting = unannounced().values_list("payment", flat=True)
    while time.monotonic() < stop_at and (some := set(waiting[:100])):
        commit(lambda unit: unit.lock_payments(some))


def delete_expired() -> None:
    SessionStore.clear_expired()
    CacheEntry.objects.filter(expires__lt=Now()).delete()
    PasswordLink.objects.filter(expires_at__lt=clock.now()).delete()
    Task.objects.filter(stopped__lt=clock.now() - RESULTS_KEPT_FOR).delete()


def deliver(name: str) -> None:
    subscribers = {each.identity: each for each in configuration.current().subscribers}
    webhook_sender.deliver(subscribers[name])


JOBS = [
    Job(
        "deliver-",
        deliver,
        parts=deliveries.configured_names,
        signs=lambda now: deliveries.signs_of_work(deliveries.configured_names(), now),
        has_work=lambda: list(filter(deliveries.has_work, deliveries.configured_names())),
        check_seconds=1,
    ),
    Job(
        "batch_uploads",
        work_on_uploads,
        signs=lambda now: [uploads.due_uploads(), uploads.expired_uploads(now)],
    ),
    Job("batch_decisions", carry_out_decisions, signs=lambda _: [deciding.due_decisions()]),
    Job(
        "outside_refunds",
        take_in_outside_refunds,
        has_work=lambda: unannounced().exists(),
        check_seconds=30,
    ),
    Job("review_overdue", review_overdue),
    Job("expired_sign_ins", delete_expired, minutes=15),
]
