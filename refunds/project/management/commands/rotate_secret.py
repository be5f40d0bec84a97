import os

from django.conf import settings
from django.core.management.base import CommandError, CommandParser

from refunds.project import home, secret
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Replace the desk's secret. The old one is kept only to verify the audit chain."
    prepares_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--lost",
            action="store_true",
            help="go on without the old secret; what it signed can no longer be verified",
        )

    def handle(self, *, lost: bool, **_: object) -> None:
        if lost:
            secret.record_secret()
            self.stdout.write(
                f"The desk now uses the secret in {home.secret_source(settings.DESK_HOME)}. "
                "Restart it. `verify` will report every audit chain that the lost one signed."
            )
            return
        if os.environ.get(home.SECRET_VARIABLE):
            raise CommandError(
                f"The secret comes from {home.SECRET_VARIABLE}. On every machine, add its value "
                f"to {home.RETIRED_VARIABLE}, give it a new one, and restart."
            )
        keys = [home.new_secret_key(), *home.stored_secret_keys(settings.DESK_HOME)]
        home.store_secret_keys(settings.DESK_HOME, keys)
        self.stdout.write("The secret is replaced. Restart the desk, which signs everyone out.")
