import re
import shutil
import sys
from datetime import date
from pathlib import Path

from django.core.management.base import CommandError, CommandParser

from reconciliation.close.period import Period
from reconciliation.general_ledger import exporting
from refunds.models import Account
from refunds.project.management.base import DeskCommand
from refunds.queries.rows import get_or_refuse


class Command(DeskCommand):
    help = "Save a month's journal for an accounting package. Further files go beside FILE."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE", help="a file that does not exist")
        parser.add_argument("--month", required=True, metavar="YYYY-MM")
        parser.add_argument("--format", required=True, choices=list(exporting.FORMATS))
        parser.add_argument("--summary", action="store_true", help="sum the entries by day")
        parser.add_argument("--account", default="", help="default: all accounts")

    def handle(
        self, *, file: Path, month: str, format: str, summary: bool, account: str, **_: object
    ) -> None:
        if not re.fullmatch(r"2[0-9]{3}-(0[1-9]|1[0-2])", month):
            raise CommandError("Write the month as YYYY-MM, such as 2026-03.")
        if not file.parent.is_dir():
            raise CommandError(f"There is no folder {file.parent}.")
        _require_new(file)
        period = Period.month_of(date.fromisoformat(f"{month}-01"))
        account = account and get_or_refuse(Account, name=account).name
        export = exporting.Export(period, format, summary, account)
        for warning in (warnings := list(exporting.warnings(export))):
            self.stderr.write(f"Warning: {warning}")
        is_attended = sys.stdin.isatty() and self.stdout.isatty()
        if warnings and is_attended and input("Export anyway? [y/N] ").lower() not in ("y", "yes"):
            raise CommandError("Nothing was exported.")
        with exporting.exported(export, actor=None) as parts:
            paths = [file, *(_beside(file, n, p.currency) for n, p in enumerate(parts[1:], 2))]
            for path in paths:
                _require_new(path)
            for part, path in zip(parts, paths, strict=True):
                shutil.copyfile(part.path, path)
                self.stdout.write(f"Saved {path}{part.currency and f', in {part.currency}'}.")


def _beside(file: Path, number: int, currency: str) -> Path:
    return file.with_stem(f"{file.stem}-{number}{currency and f'-{currency}'}")


def _require_new(path: Path) -> None:
    if path.exists():
        raise CommandError(f"{path} exists already. Nothing was exported.")
