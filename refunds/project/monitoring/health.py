"""Whether this process could store a request now. A database on a full disk still answers reads."""

import tempfile

from django.db import OperationalError, connection, transaction

INSUFFICIENT_RESOURCES = ("53100", "53400")  # A full disk, and a quota on temporary files.


def why_unhealthy() -> str:
    """Empty if it is healthy. Raises if the database does not answer."""
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL work_mem = '64kB'")
            # These rows outgrow that memory, so PostgreSQL writes a file of 140 kB and deletes it.
            # Changing a row would prove less: it can fit in a page that is already there.
            cursor.execute(
                "SELECT count(*), current_setting('transaction_read_only')::bool "
                "FROM generate_series(1, 10000)"
            )
            _, is_read_only = cursor.fetchone()
    except OperationalError as error:
        if getattr(error.__cause__, "sqlstate", "") in INSUFFICIENT_RESOURCES:
            return "The database has no disk space left."
        raise
    if is_read_only:  # A replica, or a hosted database that has run out of space.
        return "The database is read-only."
    try:
        with tempfile.TemporaryFile() as file:
            file.write(bytes(64 * 1024))
    except OSError:
        return "The folder for temporary files is full or closed, so uploads fail."
    return ""
