from datetime import UTC
from pathlib import Path

from django.conf import settings
from django.core.management.base import CommandParser
from django.db import connection

from refunds import clock
from refunds.domain.errors import Conflict
from refunds.models import ProviderRefund, Refund, User
from refunds.project import home, schema
from refunds.project.backups import finishing, replaced
from refunds.project.backups.archive import Manifest, load, open_whole, write_backup
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Load a backup, and pause every account. Stop the desk first."
    prepares_database = False  # A bad backup must change nothing, and a newer schema may go.

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument(
            "--replace",
            action="store_true",
            help="replace the data that is here, after saving it as a backup in the home",
        )

    def handle(self, *, file: Path, replace: bool, **_: object) -> None:
        with file.open("rb") as content:
            archive, manifest = open_whole(content, file)
            schema.refuse_newer("This backup", manifest.migrations)
            with schema.schema_lock():
                schema.refuse_while_running(then="restore")
                saved = _save_present_data(replace) if _holds_data() else None
                newer = _read_present_data(manifest) if saved else None
                _adopt_secrets(manifest)
                load(archive, finishing.marker_sql(manifest.taken_at, newer))
                schema.prepare_database()
        if saved:
            self.stdout.write(f"Saved the data that was here as {saved}")
        taken_at = manifest.taken_at.astimezone(UTC)
        self.stdout.write(f"Restored the backup of {taken_at:%Y-%m-%d %H:%M:%S} UTC.")
        kept = finishing.what_was_kept()
        if kept is None:
            self.stdout.write(
                "There was no newer database that could be read, so users disabled, tokens revoked "
                "and customers erased since the backup are back."
            )
        for sentence in kept or ():
            self.stdout.write(sentence)
        self.stdout.write(
            "Every account is paused, because its provider may hold refunds made since the "
            "backup.\nAfter the quiet period, run `refund-desk sync ACCOUNT` (or import a report), "
            "then resume the account."
        )
        self.stdout.write(finishing.what_is_left_to_do())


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
