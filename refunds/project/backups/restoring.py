import shutil
import zipfile
import zlib
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, cast

from django.conf import settings
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from refunds import clock
from refunds.domain.errors import Conflict, InvalidInput
from refunds.models import ProviderRefund, Refund, User
from refunds.project import home, schema
from refunds.project.backups import DUMP, MANIFEST, Manifest, finishing, replaced
from refunds.project.backups.client import client
from refunds.project.backups.writing import write_backup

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


def restore_backup(path: Path, *, replace: bool) -> tuple[datetime, Path | None]:
    """Returns when the backup was taken, and where the data that it replaced was saved."""
    with path.open("rb") as file:
        archive, manifest = _open_whole(file, path)
        schema.refuse_newer("This backup", manifest.migrations, MigrationLoader(None))
        with schema.schema_lock():
            schema.refuse_while_running(then="restore")
            saved = _save_present_data(replace) if _holds_data() else None
            newer = _read_present_data(manifest) if saved else None
            _adopt_secrets(manifest)
            _load(archive, finishing.marker_sql(manifest.taken_at, newer))
            schema.prepare_database()
    return manifest.taken_at.astimezone(UTC), saved


def _open_whole(file: IO[bytes], path: Path) -> tuple[zipfile.ZipFile, Manifest]:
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


def _holds_data() -> bool:
    tables = set(connection.introspection.table_names())
    if tables - {*connection.introspection.django_table_names(), "django_migrations"}:
        return True
    kept = (Refund, ProviderRefund, User)
    return any(model._meta.db_table in tables and model.objects.exists() for model in kept)


def _save_present_data(replace: bool) -> Path:
    if not replace:
        raise Conflict(
            "holds_data",
            "This desk already holds data, and nothing was changed. Restore into a new home, "
            "or add --replace to save the present data aside and replace it.",
        )
    path = Path(settings.DESK_HOME, f"before-restore-{clock.now():%Y%m%dT%H%M%S.%f}.backup")
    write_backup(path)
    return path


def _read_present_data(manifest: Manifest) -> replaced.Replaced | None:
    if interrupted := finishing.unfinished():  # What is here is itself a backup, just loaded.
        return interrupted[1]
    return replaced.read(backup_taken_at=manifest.taken_at)


def _adopt_secrets(manifest: Manifest) -> None:
    """The backup's keys only verify: one of them may have been retired because it leaked."""
    stored = home.stored_secret_keys(settings.DESK_HOME) or [settings.SECRET_KEY]
    home.store_secret_keys(settings.DESK_HOME, [*stored, *manifest.secret_keys])
    settings.RETIRED_SECRET_KEYS[:] = home.secret_keys(settings.DESK_HOME)[1:]


def _load(archive: zipfile.ZipFile, marker: str) -> None:
    """One transaction, which only our last line commits."""
    options = ("--no-psqlrc", "--quiet", "--output=/dev/null", "--set=ON_ERROR_STOP=1")
    with client("psql", *options) as psql, archive.open(DUMP) as dump:
        script = cast(IO[bytes], psql.stdin)
        script.write(b"BEGIN;" + _EMPTY_THE_SCHEMA + marker.encode())
        shutil.copyfileobj(dump, script)
        script.write(b"\nANALYZE;\nCOMMIT;\n")
