"""Brings the database to the state that this version of the desk expects."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.recorder import MigrationRecorder

from refunds.domain.errors import Conflict
from refunds.outbound import deliveries
from refunds.project import home, migration_files, secret
from refunds.project.backups import copies, finishing
from refunds.services import configuring, opening

OUR_APPS = ("refunds", "reconciliation", "project")
SCHEMA_LOCK = int.from_bytes(b"desk-ddl")
SESSION_ENDS_WITHIN_SECONDS = 2


@contextmanager
def schema_lock() -> Iterator[None]:
    """Every desk process passes through this lock as it starts."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [SCHEMA_LOCK])
    try:
        yield
    finally:
        if connection.is_usable():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s)", [SCHEMA_LOCK])


def prepare_database(*, adds_accounts: bool = True, starts_desk: bool = False) -> None:
    """Only a process that `starts_desk` may change or remove what its config describes."""
    with schema_lock():
        home.note_external_database(settings.DESK_HOME)
        is_restoring = finishing.is_unfinished()
        applied = set(MigrationRecorder(connection).applied_migrations())
        refuse_newer("The database", applied)
        if not is_restoring:  # A backup brings its secrets, and gets this home's as the next.
            secret.refuse_unknown_secret(may_replace=starts_desk)
        if is_upgrade := bool(migration_files.on_disk() - applied):
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)
        with transaction.atomic():
            copied_after = None if is_restoring else copies.copied_after()
            secret.record_secret()
            opening.open_balances()
            opening.copy_onto_cases()
            if starts_desk:
                configuring.register_configured_accounts()
            elif adds_accounts or is_restoring or copied_after:
                configuring.add_new_accounts()
            if adds_accounts:
                deliveries.register_configured_subscribers()
            finishing.finish_restore()
            if copied_after:
                copies.pause_copy(copied_after=copied_after)
            copies.record_fingerprint()
        if is_upgrade:
            configuring.refresh_concerns()


def refuse_newer(what: str, applied: Iterable[tuple[str, str]]) -> None:
    known = migration_files.on_disk()
    for app, name in applied:
        if app in OUR_APPS and (app, name) not in known:
            raise Conflict(
                "newer_database",
                f"{what} comes from a newer Refund Desk (it has the migration {app}.{name}). "
                "Upgrade Refund Desk here; nothing was changed.",
            )


def refuse_while_running(*, then: str) -> None:
    """PostgreSQL still lists a session for a moment after its client has closed it."""
    give_up_at = time.monotonic() + SESSION_ENDS_WITHIN_SECONDS
    while _has_other_sessions():
        if time.monotonic() >= give_up_at:
            raise Conflict(
                "desk_running",
                "The desk is running on this database. Stop every `serve` and `worker`, "
                f"then {then}.",
            )
        time.sleep(0.05)


def _has_other_sessions() -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_clear_snapshot()")  # A transaction would keep the first.
        cursor.execute(
            "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() "
            "AND application_name = current_setting('application_name') "
            "AND pid <> pg_backend_pid()"
        )
        return cursor.fetchone() is not None
