from typing import Any

from django.conf import settings
from django.core.management.base import CommandError

from refunds.lines import adapter_for
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Try each account's credentials. Moves no money."

    def handle(self, *args: Any, **options: Any) -> None:
        accounts = settings.DESK_CONFIG.accounts
        if not accounts:
            raise CommandError(
                f"There is no account in {settings.DESK_HOME / 'config.toml'}. "
                "`refund-desk init` writes that file with examples."
            )
        failed = []
        for name, account in accounts.items():
            problem = adapter_for(name).check_credentials()
            self.stdout.write(f"{name} ({account.provider}): {problem or 'ok'}")
            if problem:
                failed.append(name)
        if failed:
            raise CommandError(f"These accounts do not work: {', '.join(failed)}.")
