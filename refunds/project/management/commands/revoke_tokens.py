from refunds.project.management.base import UserCommand
from refunds.users import tokens, users


class Command(UserCommand):
    help = "Revoke all of a user's API tokens, at once."

    def handle(self, *, name: str, **_: object) -> None:
        count = tokens.revoke_tokens(name=name, actor=users.COMMAND_LINE)
        self.stdout.write(f"Revoked {count} {'token' if count == 1 else 'tokens'}.")
