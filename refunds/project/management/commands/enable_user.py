from refunds.project.management.base import UserCommand
from refunds.users import users


class Command(UserCommand):
    help = "Let a disabled user back in. Their old tokens stay revoked."

    def handle(self, *, name: str, **_: object) -> None:
        user = users.enable_user(name=name, actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is enabled.")
