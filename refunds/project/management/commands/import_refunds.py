from argparse import ArgumentParser
from pathlib import Path

from django.core.management.base import CommandError

from refunds.project.management.base import DeskCommand
from refunds.services.batches.importing import import_file
from refunds.services.batches.previewing import Preview, preview_file
from refunds.services.batches.progress import now_and_then
from refunds.services.batches.rows import LAYOUT, HiddenRows
from refunds.users.users import get_user


class Command(DeskCommand):
    help = (
        "Request the refunds of a CSV or XLSX file, as one batch. "
        f"Columns: {', '.join(LAYOUT.required)}. Optional: {', '.join(LAYOUT.optional)}."
    )
    records_refunds = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument(
            "--as", dest="user", metavar="NAME", required=True, help="the requester's user name"
        )
        parser.add_argument(
            "--hidden-rows",
            choices=[choice.value for choice in HiddenRows],
            help="needed for a workbook with filtered or hidden rows",
        )
        parser.add_argument("--commit", action="store_true", help="store it; otherwise a preview")

    def handle(self, *, file: Path, user: str, hidden_rows: str, commit: bool, **_: object) -> None:
        actor = get_user(user)
        choice = HiddenRows(hidden_rows) if hidden_rows else None
        show = now_and_then(lambda progress: self.say_now(str(progress)))
        with file.open("rb") as content:
            if not content.seekable():
                raise CommandError(f"{file} is a pipe. Save it as a file first.")
            if commit:
                done = import_file(
                    file=content, name=file.name, actor=actor, hidden_rows=choice, on_progress=show
                )
                preview, batch = done.preview, done.batch
            else:
                preview = preview_file(
                    file=content, actor=actor, hidden_rows=choice, on_progress=show
                )
                batch = None
        for warning in preview.warnings:
            self.stdout.write(warning)
        for line, problem in preview.problems:
            self.stderr.write(f"Line {line}: {problem}" if line else problem)
        if preview.undecided:
            raise CommandError(
                "Nothing was stored. Add --hidden-rows skip or --hidden-rows include."
            )
        if preview.problems:
            raise CommandError(f"Nothing was stored. Problems: {len(preview.problems):,}.")
        self._describe(preview)
        if batch:
            self.stdout.write(f"Stored as batch {batch.pk}")
        elif preview.new:
            self.stdout.write("This was a preview. Add --commit to store the batch.")
        else:
            self.stdout.write("Nothing is new, so no batch is made.")

    def _describe(self, preview: Preview) -> None:
        self.stdout.write(f"New refunds: {preview.new:,}")
        self.stdout.write(f"Stored before: {preview.stored_before:,}")
        for total in preview.totals:
            self.stdout.write(f"Total: {total.decimal} {total.currency}")
        if preview.new:
            needed = preview.least_approvals or "none, within the day's automatic total"
            self.stdout.write(f"Approvers for this total: {needed}")
            for sentence in preview.rule_sentences:
                self.stdout.write(sentence)
