from argparse import ArgumentParser
from typing import Any

from refunds.project.management.base import DeskCommand
from refunds.users import tokens, users


class Command(DeskCommand):
    help = "Revoke all of a user's API tokens, at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        count = tokens.revoke_tokens(name=options["name"], actor=users.COMMAND_LINE)
        self.stdout.write(f"Revoked {count} {'token' if count == 1 else 'tokens'}.")
