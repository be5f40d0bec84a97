"""Background jobs. Each module in this package exports `JOBS`, and the worker finds it there.

A job is a drain: it takes its work from the database, stops when its time box runs out, and does
no harm when it is killed half way or run again. One worker at a time runs it, on any number of
machines; only a worker that wakes from a long freeze can overlap with the next, for a moment.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

# A drain starts no new piece of work after this long, and leaves the rest to its next run.
TIME_BOX = timedelta(seconds=20)
# A run that lasts this long is taken to hang, and is killed.
TIME_LIMIT = timedelta(minutes=30)


@dataclass(frozen=True)
class Job:
    name: str
    function: Callable[[], object]
    interval: timedelta  # The least time from one start to the next. The worker ticks each second.
    has_work: Callable[[], bool] | None = None  # One indexed query, asked on each tick when due.


def all_jobs() -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for module in pkgutil.iter_modules(__path__):
        for job in importlib.import_module(f"{__name__}.{module.name}").JOBS:
            if jobs.setdefault(job.name, job) is not job:
                raise ValueError(f"Two jobs are named {job.name}.")
    return jobs
