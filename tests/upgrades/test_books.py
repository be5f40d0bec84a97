"""The books of a release can be exported, and a report that it imported can be withdrawn."""

import shutil
from datetime import timedelta

from reconciliation import overview, tasks
from reconciliation.close.closing import figures_of
from reconciliation.close.period import Period
from reconciliation.exports import journal
from reconciliation.general_ledger.exporting import FORMATS
from reconciliation.models import MonthClose, Report
from reconciliation.reports.withdrawing import withdraw_report
from reconciliation.sums import stored
from reconciliation.verify.invariants import find_breaches
from refunds.models import PeriodSums, Refund
from tests.books.test_general_ledger import bean_check
from tests.books.test_month_end import run
from tests.upgrades.test_homes import database_of, load, old, opened, pytestmark  # noqa: F401


def test_an_old_report_is_withdrawn_in_the_open_month(release, old, opened, tmp_path):  # noqa: F811
    shutil.copy(release / "secret_key", old.desk.home)
    load(old.backup, database_of(old.desk))
    with opened(old.desk.home):
        close = MonthClose.objects.get()
        month = Period.month_of(close.first_day)
        closed = figures_of(close.account, month)
        before = dict(Refund.objects.values_list("pk", "state"))
        summed = overview.charts(month)[:5], journal.balances(month)
        stored.refresh(time_box=timedelta(minutes=1))
        assert PeriodSums.objects.filter(first_day=month.first_day, last_day=month.last_day)
        assert summed[0][0].figures
        assert (overview.charts(month)[:5], journal.balances(month)) == summed

        withdraw_report(report_id=Report.objects.get().pk, actor=None, reason="Wrong file")
        tasks.import_waiting()

        assert (Report.objects.get().state, list(find_breaches())) == ("withdrawn", [])
        assert figures_of(close.account, month) == closed
        assert dict(Refund.objects.values_list("pk", "state")) == before  # None rested on it.
        totals = (*closed.tie_out, *figures_of(close.account, month.month_after).tie_out)
        assert sum(each.provider.minor for each in totals) == 0
        for name in FORMATS:
            run("export_journal", tmp_path / name, "--month", "2026-05", "--format", name)
        assert bean_check(tmp_path / "beancount") == (0, "")
