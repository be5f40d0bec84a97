from argparse import ArgumentParser

from refunds.domain.rights import Role
from refunds.project.management.base import UserCommand
from refunds.users import signins, users


def add_role_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--role",
        dest="roles",
        action="extend",
        nargs="+",
        required=True,
        metavar="ROLE",
        help=f"one or more of: {', '.join(Role)}",
    )


class Command(UserCommand):
    help = "Add a user. A person gets a one-time link to set a password."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        add_role_option(parser)
        parser.add_argument("--service", action="store_true", help="a program: API only")
        parser.add_argument("--email", default="", help="the address that single sign-on matches")

    def handle(
        self, *, name: str, roles: list[str], service: bool, email: str, **_: object
    ) -> None:
        user = users.add_user(
            name=name, roles=roles, is_service=service, email=email, actor=users.COMMAND_LINE
        )
        added = f"Added {user} as {', '.join(user.roles)}."
        if user.is_service:
            self.stdout.write(f"{added} For a token: refund-desk add_token {user}")
        else:
            self.stdout.write(f"{added} This link sets their password, once, within 3 days:")
            self.stdout.write(signins.password_link(user))
