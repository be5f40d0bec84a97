from argparse import ArgumentParser
from typing import Any

from refunds.project.management.base import DeskCommand
from refunds.users import users


class Command(DeskCommand):
    help = "Disable a user. Their sessions and tokens end at once."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name")

    def handle(self, *args: Any, **options: Any) -> None:
        user = users.disable_user(name=options["name"], actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is disabled. Their sessions and tokens have ended.")
