from typing import Any

from refunds.project.management.base import UserCommand
from refunds.users import users


class Command(UserCommand):
    help = "Let a disabled user back in. Their old tokens stay revoked."

    def handle(self, *args: Any, **options: Any) -> None:
        user = users.enable_user(name=options["name"], actor=users.COMMAND_LINE)
        self.stdout.write(f"{user} is enabled.")
