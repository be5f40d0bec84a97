from refunds.project.management.base import UserCommand
from refunds.users import tokens, users


class Command(UserCommand):
    help = "Print a new API token for a user. It is shown only this once."

    def handle(self, *, name: str, **_: object) -> None:
        self.stdout.write(tokens.issue_token(user=users.get_user(name)))
