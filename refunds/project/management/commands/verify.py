from django.core.management.base import CommandError

from reconciliation.verify.invariants import find_breaches
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Check the eight promises and the audit chain. Exits with 1 if any is broken."
    adds_accounts = False

    def handle(self, **_: object) -> None:
        count = 0
        for breach in find_breaches():
            self.stdout.write(str(breach))
            count += 1
        if count:
            raise CommandError(f"Found {count} {'breach' if count == 1 else 'breaches'}.")
        self.stdout.write("All eight promises hold, and the audit chain is whole.")
