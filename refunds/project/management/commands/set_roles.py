from argparse import ArgumentParser

from refunds.project.management.base import UserCommand
from refunds.project.management.commands.add_user import add_role_option
from refunds.users import users


class Command(UserCommand):
    help = "Replace a user's roles."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_role_option(parser)

    def handle(self, *, name: str, roles: list[str], **_: object) -> None:
        user = users.set_roles(name=name, roles=roles, actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is now {', '.join(user.roles)}.")
