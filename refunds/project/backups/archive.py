"""A backup is a zip file: a manifest with the desk's secrets, and pg_dump's SQL."""

import os
import shutil
import subprocess
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Literal, cast

from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from psycopg import conninfo, pq
from pydantic import AwareDatetime, BaseModel

from refunds import audit, clock
from refunds.domain.errors import DeskError, InvalidInput
from refunds.project.home import private_file
from refunds.project.postgres.programs import client_for

MANIFEST = "manifest.json"
DUMP = "database.sql"
# Sessions and links that have ended since must stay ended, and queued tasks belong to dead workers.
LEFT_EMPTY = ("django_session", "refunds_passwordlink", "django_q_*")
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError)

# Everything in the schema, but for extensions and what they brought.
_EMPTY_THE_SCHEMA = rb"""
SET client_min_messages = error;
SELECT format('DROP %s IF EXISTS %s CASCADE', object.type, object.identity)
FROM pg_depend AS link, pg_identify_object(link.classid, link.objid, 0) AS object
WHERE link.refclassid = 'pg_namespace'::regclass AND link.deptype = 'n'
  AND link.refobjid = current_schema()::regnamespace AND object.type <> 'extension'
  AND NOT EXISTS (
    SELECT FROM pg_depend WHERE (classid, objid, deptype) = (link.classid, link.objid, 'e')
  )
ORDER BY object.type <> 'table' \gexec
"""


class Manifest(BaseModel):
    format: Literal["refund-desk-backup-1"] = "refund-desk-backup-1"
    taken_at: AwareDatetime
    migrations: list[tuple[str, str]]
    secret_keys: list[str]  # Without them the audit chain cannot be verified.


def write_backup(path: Path) -> None:
    if path.exists():
        raise InvalidInput("file_exists", f"{path} exists already. Give the backup a new name.")
    if not path.parent.is_dir():
        raise InvalidInput("no_directory", f"There is no directory {path.parent}.")
    manifest = Manifest(
        taken_at=clock.now(),  # Before the snapshot, so that a sweep from here misses nothing.
        migrations=list(MigrationRecorder(connection).applied_migrations()),
        secret_keys=audit.secrets(),
    )
    options = [f"--exclude-table-data={table}" for table in LEFT_EMPTY]
    with (
        private_file(path, replace=False) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(MANIFEST, manifest.model_dump_json())
        with (
            archive.open(DUMP, "w", force_zip64=True) as member,
            client("pg_dump", "--no-owner", "--no-privileges", "--no-comments", *options) as dump,
        ):
            shutil.copyfileobj(cast(IO[bytes], dump.stdout), member)


def open_whole(file: IO[bytes], path: Path) -> tuple[zipfile.ZipFile, Manifest]:
    try:
        archive = zipfile.ZipFile(file)
        with archive.open(DUMP) as dump:
            while dump.read(1 << 20):  # The checksum is tested at the end.
                pass
        return archive, Manifest.model_validate_json(archive.read(MANIFEST))
    except _DAMAGE:
        raise InvalidInput(
            "damaged_backup",
            f"{path} is damaged, or is not a Refund Desk backup. Nothing was changed.",
        ) from None


def load(archive: zipfile.ZipFile, marker: str) -> None:
    """One transaction, which only our last line commits."""
    options = ("--no-psqlrc", "--quiet", "--output=/dev/null", "--set=ON_ERROR_STOP=1")
    with client("psql", *options) as psql, archive.open(DUMP) as dump:
        script = cast(IO[bytes], psql.stdin)
        script.write(b"BEGIN;" + _EMPTY_THE_SCHEMA + marker.encode())
        shutil.copyfileobj(dump, script)
        script.write(b"\nANALYZE;\nCOMMIT;\n")


@contextmanager
def client(name: str, *arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a PostgreSQL program on the desk's database, with pipes to both ends."""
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
