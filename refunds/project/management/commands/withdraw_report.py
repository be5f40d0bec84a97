from uuid import UUID

from django.core.management.base import CommandParser

from reconciliation.reports import importing
from reconciliation.reports.withdrawing import withdraw_report
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Withdraw a settlement report, and undo whatever rested on it alone."
    records_refunds = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "report",
            type=UUID,
            metavar="REPORT",
            help="its id, which import_report prints and the address of its page ends in",
        )
        parser.add_argument("--reason", required=True, help="why, for the audit log")

    def handle(self, *, report: UUID, reason: str, **_: object) -> None:
        withdrawn = withdraw_report(report_id=report, actor=None, reason=reason)
        with importing.turn_at(withdrawn.account_id):
            importing.finish(withdrawn.account_id)
        self.stdout.write(
            f"{withdrawn.file_name} is withdrawn from {withdrawn.account_id}. "
            "A refund that rested on it alone is unknown again, with a case in the review queue."
        )
