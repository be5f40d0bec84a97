from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from refunds.project.backups.writing import write_backup
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Save the database and the desk's secrets in one file. Works while the desk runs."
    adds_accounts = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that does not exist")

    def handle(self, *args: Any, **options: Any) -> None:
        write_backup(options["file"])
        self.stdout.write(f"Saved {options['file']}. It holds the desk's secret: keep it private.")
