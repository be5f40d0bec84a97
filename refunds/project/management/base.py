"""What every command of the desk shares."""

import sys
from argparse import ArgumentParser
from typing import Any

from django.core.management.base import BaseCommand, CommandError
from django.db import Error as DatabaseError

from refunds.domain.errors import DeskError
from refunds.project.logs import scrub
from refunds.project.schema import prepare_database
from refunds.services.configuring import refuse_other_config


class DeskCommand(BaseCommand):
    """Prepares the database before `handle`, and turns refusals into one line on stderr.

    Raise DeskError or CommandError to refuse. The first sentence of `help` is the summary.
    """

    prepares_database = True
    adds_accounts = True  # Those in its config that the database lacks. It changes none.
    records_refunds = False  # If so, its config must agree with the desk's on how to record them.
    requires_system_checks = ()
    suppressed_base_arguments = {
        "--force-color",
        "--no-color",
        "--pythonpath",
        "--settings",
        "--traceback",
        "--verbosity",
        "--version",
    }

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.prepares_database:
                prepare_database(adds_accounts=self.adds_accounts)
            if self.records_refunds:
                refuse_other_config()
            return super().execute(*args, **options)
        except DeskError as refusal:
            raise CommandError(refusal.message) from refusal
        except DatabaseError as error:
            cause = scrub(str(error)).strip().partition("\n")[0]
            raise CommandError(f"The database cannot be used: {cause}") from error

    def say_now(self, line: str) -> None:
        """For a command that goes on running: a pipe would hold the line back."""
        self.stdout.write(f"{line}\n")
        self.stdout.flush()

    def run_from_argv(self, argv: list[str]) -> None:
        self._called_from_command_line = True
        options = vars(self.create_parser(argv[0], argv[1]).parse_args(argv[2:]))
        try:
            self.execute(*options.pop("args", ()), **options)
        except CommandError as refusal:
            if options["traceback"]:
                raise
            self.stderr.write(str(refusal))
            sys.exit(refusal.returncode)


class UserCommand(DeskCommand):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")
