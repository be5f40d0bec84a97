"""django-q2's ORM broker, which is told of a new task and so need not keep asking for one."""

from datetime import datetime
from typing import Any

import psycopg
from django.db import connection
from django.db.models import Min, QuerySet
from django.utils import timezone
from django_q.brokers.orm import ORM

from refunds import notifications

CHANNEL = "desk_tasks"
LONGEST_WAIT_SECONDS = 30.0  # All that a missed notification can cost.


def offer_again(tasks: QuerySet[Any], *, at: datetime) -> None:
    tasks.update(lock=at)
    notifications.notify(CHANNEL)


class Broker(ORM):  # type: ignore[misc]
    stop_signal: int  # A file descriptor that becomes readable when the cluster is to stop.

    def enqueue(self, task: str) -> int:
        task_id: int = super().enqueue(task)
        notifications.notify(CHANNEL)
        return task_id

    def dequeue(self) -> list[tuple[int, str]] | None:
        queued = self.get_connection().filter(key=self.list_key)
        notifications.listen(CHANNEL)  # Each time, since the connection may be new.
        # A task is taken only after its `lock`, which a machine with a fast clock sets ahead.
        first = queued.aggregate(at=Min("lock"))["at"]
        seconds = (first - timezone.now()).total_seconds() if first else LONGEST_WAIT_SECONDS
        if seconds <= 0:
            return super().dequeue()  # type: ignore[no-any-return]
        try:
            notifications.wait(
                min(seconds, LONGEST_WAIT_SECONDS), or_until_readable=self.stop_signal
            )
        except psycopg.Error:
            connection.close()
        return None
