"""Webhooks and sweeps. Each account has a job of its own, so one that hangs delays no other."""

from datetime import timedelta
from functools import partial

from reconciliation.inbound import processing, provider_events
from reconciliation.jobs import TIME_BOX, Job
from refunds import configuration

JOBS = [
    Job("forget_notices", provider_events.forget_old, timedelta(hours=1)),
    *(
        Job(
            f"listen:{name}",
            partial(processing.drain, name, time_box=TIME_BOX),
            timedelta(0),
            has_work=partial(processing.has_work, name),
        )
        for name in configuration.current().accounts
    ),
]
