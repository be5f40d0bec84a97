from refunds.project.management.base import UserCommand
from refunds.users import users


class Command(UserCommand):
    help = "Disable a user. Their sessions and tokens end at once."

    def handle(self, *, name: str, **_: object) -> None:
        user = users.disable_user(name=name, actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is disabled. Their sessions and tokens have ended.")
