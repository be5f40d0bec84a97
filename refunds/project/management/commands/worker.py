from refunds.project.management.base import DeskCommand
from refunds.project.running import worker
from refunds.project.running.processes import limit_idle_transactions
from refunds.project.schema import prepare_database


class Command(DeskCommand):
    help = "Run a worker alone. It sends and resolves refunds, and runs the background jobs."
    prepares_database = False  # It does so itself, as a start of the desk.

    def handle(self, **_: object) -> None:
        prepare_database(starts_desk=True)
        limit_idle_transactions()
        worker.run()
