from typing import Any

from refunds.project.management.base import DeskCommand
from refunds.project.running import worker
from refunds.project.running.processes import limit_idle_transactions


class Command(DeskCommand):
    help = "Run a worker alone. It sends and resolves refunds, and runs the background jobs."

    def handle(self, *args: Any, **options: Any) -> None:
        limit_idle_transactions()
        worker.run()
