"""Runs PostgreSQL's client programs against the desk's database."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import connection
from psycopg import conninfo, pq

from refunds.domain.errors import DeskError
from refunds.project.postgres.programs import client_for


@contextmanager
def client(name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Yields the process with pipes to both ends, and raises if it fails."""
    connection.ensure_connection()
    program = client_for(name, connection.connection.info.server_version // 10000)
    keywords = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    params = {k: v for k, v in connection.get_connection_params().items() if k in keywords}
    password = params.pop("password", None)  # Other users can read a command line.
    with tempfile.TemporaryFile("w+", errors="replace") as complaints:
        process = subprocess.Popen(
            [program, "--no-password", f"--dbname={conninfo.make_conninfo(**params)}", *arguments],
            env=os.environ | ({"PGPASSWORD": password} if password else {}),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=complaints,
        )
        with suppress(BrokenPipeError), process:  # It has stopped reading, and says why.
            yield process
        if process.wait():
            complaints.seek(0)
            cause = complaints.readline().strip()
            raise DeskError("client_failed", f"{name} failed, and nothing was changed: {cause}")
