from datetime import date

from django.core.management.base import CommandParser

from reconciliation.reports import queries
from reconciliation.reports.fetching import fetch_reports
from reconciliation.reports.importing import turn_at
from refunds import clock, configuration
from refunds.project.management.base import DeskCommand


class Command(DeskCommand):
    help = "Fetch an account's settlement data now, as the worker does daily."
    records_refunds = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("account", metavar="ACCOUNT")
        parser.add_argument(
            "--since",
            type=date.fromisoformat,
            metavar="DATE",
            help="the first day, as YYYY-MM-DD (default: where the last fetch ended)",
        )

    def handle(self, *, account: str, since: date | None, **_: object) -> None:
        configuration.account_settings(account)
        with turn_at(account):
            reports = fetch_reports(account, since=clock.start_of(since) if since else None)
        for report in reports:
            tally = queries.tally(report)
            self.stdout.write(
                f"{report.file_name}: {report.rows_read:,} rows. {tally.matched:,} matched, "
                f"{tally.unmatched:,} unmatched, {report.new_rows:,} new."
            )
        if not reports:
            self.stdout.write("The provider has no new settlement data.")
