from argparse import ArgumentParser
from typing import Any

from refunds.project.management.base import UserCommand
from refunds.project.management.commands.add_user import add_role_option
from refunds.users import users


class Command(UserCommand):
    help = "Replace a user's roles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_role_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        user = users.set_roles(
            name=options["name"], roles=options["roles"], actor=users.COMMAND_LINE
        )
        self.stdout.write(f"{user} is now {', '.join(user.roles)}.")
