"""For figures that take several queries, and must agree with each other."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection, transaction


@contextmanager
def one_snapshot() -> Iterator[None]:
    """Every query in the block sees the records as the first one did."""
    is_outermost = not connection.in_atomic_block
    with transaction.atomic():
        if is_outermost:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                # It locks no row, so it can wait longer than others for a slow download.
                cursor.execute("SET LOCAL idle_in_transaction_session_timeout = '5min'")
        yield
