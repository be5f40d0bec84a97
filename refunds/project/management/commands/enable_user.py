from argparse import ArgumentParser
from typing import Any

from refunds.project.management.base import DeskCommand
from refunds.users import users


class Command(DeskCommand):
    help = "Let a disabled user back in. Their old tokens stay revoked."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        user = users.enable_user(name=options["name"], actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is enabled.")
