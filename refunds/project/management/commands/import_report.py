import time
from datetime import date
from pathlib import Path

from django.core.management.base import CommandError, CommandParser

from reconciliation.models.reports import Report, ReportState
from reconciliation.reports import queries
from reconciliation.reports.importing import import_report
from refunds import clock
from refunds.project.management.base import DeskCommand

PROGRESS_SECONDS = 2


class Command(DeskCommand):
    help = "Import a provider's settlement report. Rows that are already here change nothing."
    records_refunds = True

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("account", metavar="ACCOUNT")
        parser.add_argument("file", type=Path, metavar="FILE", help="CSV or XLSX")
        parser.add_argument(
            "--days",
            nargs=2,
            type=date.fromisoformat,
            metavar=("FIRST", "LAST"),
            help="the days that it covers, as YYYY-MM-DD (default: from its first row to its last)",
        )

    def handle(
        self, *, account: str, file: Path, days: tuple[date, date] | None, **_: object
    ) -> None:
        if not file.is_file():
            raise CommandError(f"There is no file {file}.")
        self._shown_at = time.monotonic()
        try:
            report = import_report(
                account=account, path=file, actor=None, days=days, progress=self._show
            )
        except PermissionError:
            raise CommandError(f"You have no permission to read {file}.") from None
        self._summarise(report)

    def _show(self, report: Report) -> None:
        if time.monotonic() - self._shown_at >= PROGRESS_SECONDS:
            self._shown_at = time.monotonic()
            stage = "Matching" if report.state == ReportState.MATCHING else "Reading"
            self.say_now(f"{stage}: {report.percent}%, {report.rows_read:,} rows read")

    def _summarise(self, report: Report) -> None:
        tally = queries.tally(report)
        days = [clock.local_date(at) for at in (report.starts_at, report.ends_at) if at]
        self.stdout.write(
            f"{report.format}, {days[0]} to {days[1]}: {report.rows_read:,} rows.\n"
            f"  {tally.matched:,} matched, {tally.unmatched:,} unmatched, "
            f"{tally.not_refunds:,} not a refund\n"
            f"  {report.new_rows:,} of the {report.refund_rows:,} refund rows are new\n"
            f"  Its id is {report.pk}"
        )
        missing = queries.missing_cases(report.account_id).count()
        if missing:
            self.stdout.write(f"  {missing:,} missing from this account's reports")
        if missing or tally.unmatched:
            self.stdout.write("Each difference has a case in the review queue.")
        if not report.has_markers:
            self.stdout.write("The file has no column of markers, so it matched by id alone.")
