"""The second half of a restore, which the next process to start does if this one cannot.

A restore commits a marker table together with the data, so that one killed half way cannot leave
the accounts sending.
"""

from datetime import datetime

from django.db import connection

from refunds.models import AuditEntry
from refunds.project.backups import replaced
from refunds.project.backups.replaced import Replaced
from refunds.queries.restores import approvers, awaiting_release
from refunds.services import accounts, restores
from refunds.store.commit import commit

_MARKER = "desk_unfinished_restore"
_TRAIL = "restore:desk"


def marker_sql(backup_taken_at: datetime, newer: Replaced | None) -> str:
    kept = newer.model_dump_json().encode().hex() if newer else ""
    return (
        f"CREATE TABLE {_MARKER} AS SELECT '{backup_taken_at.isoformat()}'::timestamptz "
        f"AS backup_taken_at, decode('{kept}', 'hex') AS replaced;\n"
    )


def unfinished() -> tuple[datetime, Replaced | None] | None:
    if not is_unfinished():
        return None
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT * FROM {_MARKER}")
        backup_taken_at, *kept = cursor.fetchone()  # A marker of 0.1.0 has the date alone.
    return backup_taken_at, Replaced.model_validate_json(kept[0]) if any(kept) else None


def is_unfinished() -> bool:
    return _MARKER in connection.introspection.table_names()


def finish_restore() -> None:
    """Inside a transaction."""
    if (found := unfinished()) is None:
        restores.hold_for_waits_of_older_release()
        return
    backup_taken_at, newer = found
    unchanged = replaced.keep_references(newer) if newer else set()
    accounts.pause_after_restore(backup_taken_at=backup_taken_at, unchanged=unchanged)
    kept = [*replaced.keep_people(newer), *replaced.keep_erasures(newer)] if newer else None
    commit(lambda unit: unit.audit(_TRAIL, "backup_restored", after={"kept": kept}))
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {_MARKER}")


def what_was_kept() -> list[str] | None:
    """By the last restore. None if it had no newer database to read."""
    kept: list[str] | None = (
        AuditEntry.objects.filter(subject=_TRAIL).latest("number").after["kept"]
    )
    return kept


def what_is_left_to_do() -> str:
    names = ", ".join(each.username for each in approvers()) or "nobody"
    return (
        f"Refunds that need an approver's release, at /restore/ on the dashboard: "
        f"{awaiting_release().count():,}.\nWho may approve, so check before you resume: {names}."
    )
