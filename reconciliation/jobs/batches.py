"""The parts of a batch that are too long for a web request."""

import time
from datetime import timedelta

from reconciliation.jobs import TIME_BOX, Job
from refunds.models.batch import Verdict
from refunds.services.batches import deciding, uploads


def work_on_uploads() -> None:
    """One file a run, however long it takes: it is stored whole or not at all."""
    uploads.expired_uploads().delete()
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


JOBS = [
    Job(
        "batch_uploads",
        work_on_uploads,
        timedelta(seconds=1),
        has_work=lambda: uploads.due_uploads().exists() or uploads.expired_uploads().exists(),
    ),
    Job(
        "batch_decisions",
        carry_out_decisions,
        timedelta(seconds=1),
        has_work=lambda: deciding.due_decisions().exists(),
    ),
]
