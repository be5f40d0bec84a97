from django.core.management.base import CommandError, CommandParser

from refunds import clock
from refunds.project.backups.finishing import what_is_left_to_do
from refunds.project.management.base import DeskCommand
from refunds.services.accounts import pause_after_restore
from refunds.spreadsheets.dates import read_moment


class Command(DeskCommand):
    help = "Pause every account as restore does. For a database brought back by other means."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("day", metavar="DATE", help="the day that the database went back to")

    def handle(self, *, day: str, **_: object) -> None:
        since = clock.start_of(read_moment(day).date())
        if since > clock.now():
            raise CommandError(f"{since:%Y-%m-%d} is in the future.")
        pause_after_restore(backup_taken_at=since)
        self.stdout.write(f"Every account is paused until it has caught up from {since:%Y-%m-%d}.")
        self.stdout.write(what_is_left_to_do())
