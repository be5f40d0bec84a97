from django.core.management.base import CommandParser

from refunds.project import schema
from refunds.project.management.base import DeskCommand
from refunds.services.renaming import rename_account


class Command(DeskCommand):
    help = "Move an account's records to its new name in config.toml. Stop the desk first."
    adds_accounts = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("old", metavar="OLD_NAME")
        parser.add_argument("new", metavar="NEW_NAME")

    def handle(self, *, old: str, new: str, **_: object) -> None:
        with schema.schema_lock():
            schema.refuse_while_running(then="rename the account")
            was_renamed = rename_account(old=old, new=new)
        self.stdout.write(
            f"{old} is {'now' if was_renamed else 'already'} called {new}. "
            "Its old webhook address still works, and so do refund requests that use the old name."
        )
