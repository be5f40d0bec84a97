from pathlib import Path

from django.core.management.base import CommandParser

from refunds.project.backups.archive import write_backup
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Save the database and the desk's secrets in one file. Works while the desk runs."
    adds_accounts = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that does not exist")

    def handle(self, *, file: Path, **_: object) -> None:
        write_backup(file)
        self.stdout.write(f"Saved {file}. It holds the desk's secret: keep it private.")
