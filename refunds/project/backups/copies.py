"""Tells a copy of the desk's database from the original. A copy starts as a restore does."""

import logging
from datetime import datetime
from pathlib import Path

from django.db import connection

from refunds.domain.restores import is_copy
from refunds.models import AuditEntry, Fingerprint, Refund
from refunds.project.postgres.embedded import server_in
from refunds.services import accounts

logger = logging.getLogger(__name__)

REASON = "The database is a copy, and the original may have gone on without it."
# Made once by initdb. Several, since a file system hands a deleted file's inode to the next.
_LASTING_FILES = ("PG_VERSION", "base", "global", "global/pg_control", "pg_multixact", "pg_xact")
_OBJECT_IDS = """
    SELECT oid || ' ' || %s::regclass::oid FROM pg_database WHERE datname = current_database()
"""


def copied_after() -> datetime | None:
    """If this database is a copy, its last change. Ask before anything is written to it."""
    stored, found = Fingerprint.objects.first(), _fingerprint()
    if stored is None:  # It is new, or was made by 0.1.0.
        return None
    # An embedded server can also be reached through DATABASE_URL, which shows none of its files.
    has_files = bool(stored.inodes and found.inodes)
    if not is_copy(
        same_object_ids=stored.object_ids == found.object_ids,
        same_inodes=not has_files or stored.inodes == found.inodes,
        same_change_time=not has_files or stored.files_changed_at == found.files_changed_at,
    ):
        return None
    return AuditEntry.objects.order_by("pk").values_list("created_at", flat=True).last()


def pause_copy(*, copied_after: datetime) -> None:
    accounts.pause_after_restore(backup_taken_at=copied_after, reason=REASON)
    logger.warning("%s Every account is paused, as after a restore.", REASON)


def record_fingerprint() -> None:
    stored, found = Fingerprint.objects.first(), _fingerprint()
    if found.inodes or stored is None or stored.object_ids != found.object_ids:
        Fingerprint.objects.all().delete()
        found.save()


def _fingerprint() -> Fingerprint:
    with connection.cursor() as cursor:
        cursor.execute(_OBJECT_IDS, [Refund._meta.db_table])
        found = Fingerprint(object_ids=cursor.fetchone()[0], inodes="", files_changed_at="")
    if home := connection.settings_dict.get("HOME"):
        data: Path = server_in(home).data
        found.inodes = " ".join(str((data / name).stat().st_ino) for name in _LASTING_FILES)
        found.files_changed_at = str((data / "PG_VERSION").stat().st_ctime_ns)
    return found
