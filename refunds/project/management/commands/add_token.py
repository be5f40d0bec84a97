from argparse import ArgumentParser
from typing import Any

from refunds.project.management.base import DeskCommand
from refunds.users import tokens, users


class Command(DeskCommand):
    help = "Print a new API token for a user. It is shown only this once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(tokens.issue_token(user=users.get_user(options["name"])))
