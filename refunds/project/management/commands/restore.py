from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from refunds.project.backups.finishing import what_is_left_to_do, what_was_kept
from refunds.project.backups.restoring import restore_backup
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

    def handle(self, *args: Any, **options: Any) -> None:
        taken_at, replaced = restore_backup(options["file"], replace=options["replace"])
        if replaced:
            self.stdout.write(f"Saved the data that was here as {replaced}")
        self.stdout.write(f"Restored the backup of {taken_at:%Y-%m-%d %H:%M:%S} UTC.")
        kept = what_was_kept()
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
        self.stdout.write(what_is_left_to_do())
