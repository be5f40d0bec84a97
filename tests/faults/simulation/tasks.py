"""Runs desk code in tasks that stop around each commit and call, so that a seed orders them."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

from django.db import connection, transaction
from greenlet import getcurrent, greenlet

from refunds.domain.errors import DeskError
from refunds.providers.http import Http
from refunds.rate_limiter import RateLimiter


class Task(greenlet):
    """One worker's errand or one person's click. It holds no transaction while it is stopped."""

    def __init__(self, name, act):
        super().__init__()
        self.name, self._act = name, act
        self.worker = None  # The number of the worker that claimed its refund.
        self.waits_to_commit = None  # What a worker has ready to commit.

    def run(self):
        try:
            self._act()
        except DeskError as refusal:
            return f"refused: {refusal.code}"
        return "done"

    def commit_on(self, refund_id, step, aliases=()):
        self.waits_to_commit = refund_id, step, aliases
        result = self.parent.switch("waits for its lane")
        self.waits_to_commit = None
        self.parent.switch("committed")
        return result


def _stop(where):
    if isinstance(task := getcurrent(), Task):
        task.parent.switch(where)


@contextmanager
def stopping_points(*, at_commits):
    """Enter this inside the episode's own transaction."""
    depth = len(connection.atomic_blocks)
    enter, leave, call = transaction.Atomic.__enter__, transaction.Atomic.__exit__, Http.call

    def stop_and_enter(block):
        if at_commits and len(connection.atomic_blocks) == depth:
            _stop("before a commit")
        enter(block)

    def leave_and_stop(block, error, *details):
        leave(block, error, *details)
        if at_commits and len(connection.atomic_blocks) == depth and error is None:
            _stop("after a commit")

    def stop_and_call(http, method, url, *arguments, **options):
        if isinstance(getcurrent(), Task):
            assert len(connection.atomic_blocks) == depth, "a call was made inside a transaction"
        if not url.endswith("/token"):  # A token is fetched under a lock that all tasks share.
            _stop("before a call")
        return call(http, method, url, *arguments, **options)

    with ExitStack() as patches:
        patches.enter_context(patch.object(transaction.Atomic, "__enter__", stop_and_enter))
        patches.enter_context(patch.object(transaction.Atomic, "__exit__", leave_and_stop))
        patches.enter_context(patch.object(Http, "call", stop_and_call))
        patches.enter_context(patch.object(RateLimiter, "wait_for_turn", lambda limiter: None))
        # This limit, like the pacer, runs on real time, which a seed does not control.
        patches.enter_context(patch("refunds.providers.paypal.webhooks.SECONDS_BETWEEN_FETCHES", 0))
        yield
