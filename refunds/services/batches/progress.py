"""How far the work on a file has come, for its page and for the command."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from django.core.cache import cache
from django.db import connections

from refunds.models import BatchUpload

EVERY_SECONDS = 1
KEPT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Progress:
    stage: Literal["Checking", "Storing"]
    rows: int
    percent: int

    def __str__(self) -> str:
        return f"{self.stage}: {self.percent}%, {self.rows:,} rows"


OnProgress = Callable[[Progress], object]


def now_and_then(show: OnProgress) -> OnProgress:
    shown_at = time.monotonic()

    def show_if_due(progress: Progress) -> None:
        nonlocal shown_at
        if time.monotonic() - shown_at >= EVERY_SECONDS:
            shown_at = time.monotonic()
            show(progress)

    return show_if_due


@contextmanager
def published(upload: BatchUpload) -> Iterator[OnProgress]:
    """A thread has its own connection. On the import's, nobody would see this before the commit."""
    with ThreadPoolExecutor(1) as thread:
        try:
            yield now_and_then(
                lambda now: thread.submit(cache.set, _key(upload), now, KEPT_SECONDS)
            )
        finally:
            thread.submit(connections.close_all)


def of(upload: BatchUpload) -> Progress | None:
    progress: Progress | None = cache.get(_key(upload))
    return progress


def _key(upload: BatchUpload) -> str:
    return f"upload-progress:{upload.pk}:{upload.state}:{upload.tries}"
