import os
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from refunds.project import home
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Replace the desk's secret. The old one is kept only to verify the audit chain."
    prepares_database = False

    def handle(self, *args: Any, **options: Any) -> None:
        if os.environ.get(home.SECRET_VARIABLE):
            raise CommandError(
                f"The secret comes from {home.SECRET_VARIABLE}. On every machine, add its value "
                f"to {home.RETIRED_VARIABLE}, give it a new one, and restart."
            )
        keys = [home.new_secret_key(), *home.stored_secret_keys(settings.DESK_HOME)]
        home.store_secret_keys(settings.DESK_HOME, keys)
        self.stdout.write("The secret is replaced. Restart the desk, which signs everyone out.")
