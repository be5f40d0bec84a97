"""A worker: the dispatcher, and beside it the background jobs."""

import gc
import logging
import threading
from contextlib import suppress

from django.db import Error as DatabaseError

import refunds.providers.connection  # noqa: F401  Before any fork, so that the processes share it.
from reconciliation import due_times
from refunds import clock
from refunds.project.running import cluster
from refunds.project.running.processes import Child, Stop, longest_call_seconds
from refunds.worker.dispatcher import Dispatcher

logger = logging.getLogger(__name__)


def grace_seconds() -> float:
    """How long a worker may take to stop."""
    return max(longest_call_seconds(), cluster.GRACE_SECONDS) + 15


def run() -> None:
    stop = Stop()
    with suppress(DatabaseError):  # It runs again as a job, but skips rows that are busy by then.
        clock.follow_database()
        due_times.bring_forward()
    gc.freeze()
    gc.set_threshold(50_000)  # A full collection stalls every call in flight.
    while not stop.is_set():
        # If either half dies, both start again: forking is safe only while no threads run.
        background = Child("jobs", cluster.run, own_group=True)
        dispatcher = Dispatcher()
        thread = threading.Thread(target=_dispatch, args=[dispatcher], daemon=True)
        thread.start()
        while not stop.wait(1):
            if not (thread.is_alive() and background.is_alive()):
                logger.error("A part of the worker has died, so it starts again")
                break
        background.ask_to_stop()
        dispatcher.stop()
        thread.join(longest_call_seconds() + 10)
        background.join(cluster.GRACE_SECONDS + 2)


def _dispatch(dispatcher: Dispatcher) -> None:
    try:
        dispatcher.run()
    except Exception:
        logger.exception("The dispatcher failed")
