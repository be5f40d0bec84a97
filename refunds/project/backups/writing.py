import shutil
import zipfile
from pathlib import Path
from typing import IO, cast

from django.conf import settings
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from refunds import clock
from refunds.domain.errors import InvalidInput
from refunds.project.backups import DUMP, MANIFEST, Manifest
from refunds.project.backups.client import client
from refunds.project.home import private_file

# Sessions and links that have ended since must stay ended, and queued tasks belong to dead workers.
LEFT_EMPTY = ("django_session", "refunds_passwordlink", "django_q_*")


def write_backup(path: Path) -> None:
    if path.exists():
        raise InvalidInput("file_exists", f"{path} exists already. Give the backup a new name.")
    if not path.parent.is_dir():
        raise InvalidInput("no_directory", f"There is no directory {path.parent}.")
    manifest = Manifest(
        taken_at=clock.now(),  # Before the snapshot, so that a sweep from here misses nothing.
        migrations=list(MigrationRecorder(connection).applied_migrations()),
        secret_keys=[settings.SECRET_KEY, *settings.RETIRED_SECRET_KEYS],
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
