from argparse import ArgumentParser

from refunds.project.management.base import UserCommand
from refunds.users import signins, users


class Command(UserCommand):
    help = "Print a new link to set a password. The old password and all sessions end."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--second-factor", action="store_true", help="remove that too, and end all API tokens"
        )
        parser.add_argument("--email", help="a new address for single sign-on to match")

    def handle(self, *, name: str, second_factor: bool, email: str | None, **_: object) -> None:
        user = users.reset_user(name=name, second_factor=second_factor, email=email)
        if second_factor:
            self.stdout.write("The second factor is removed, and every API token is revoked.")
        elif user.tokens.filter(revoked_at=None).exists():
            self.stdout.write(
                f"API tokens still work. To end them: refund-desk revoke_tokens {user}"
            )
        self.stdout.write(f"{user} is signed out. This link sets a password, once, within 3 days:")
        self.stdout.write(signins.password_link(user))
