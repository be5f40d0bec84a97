"""Works out a month's figures, and fixes them for good."""

import hashlib
from datetime import timedelta
from functools import partial

from django.db import OperationalError, connection
from django.db.models import Max, QuerySet
from psycopg.errors import LockNotAvailable

from reconciliation.close import controls, roll_forward
from reconciliation.close.figures import Figures
from reconciliation.close.period import Period
from reconciliation.close.tie_out import TieOutReader
from reconciliation.models import MonthClose, Report, ReportRow
from reconciliation.reports.queries import uncovered_days
from refunds import clock
from refunds.domain import rights
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.text import clean_text
from refunds.models import Account, AuditEntry, User
from refunds.store.commit import BOOKS_LOCK, commit
from refunds.store.unit_of_work import UnitOfWork


def close_of(account: Account, month: Period) -> MonthClose | None:
    return MonthClose.objects.filter(account=account, first_day=month.first_day).first()


def figures_of(account: Account, month: Period) -> Figures:
    if close := close_of(account, month):
        return Figures.model_validate(close.figures)
    return _work_out(account, month, last_row_id=_last_row_id())


def why_not_closable(account: Account, month: Period) -> str | None:
    if clock.now() < month.end:
        return "The month has not ended."
    last = MonthClose.objects.filter(account=account).order_by("first_day").last()
    if last and last.first_day >= month.first_day:
        return f"The books are closed up to the end of {last.first_day:%B %Y}."
    if last and last.first_day != month.month_before.first_day:
        return f"Close {Period.month_of(last.first_day).month_after.first_day:%B %Y} first."
    if Report.objects.filter(account=account, finished_at=None).exists():
        return "A report of this account is still being imported."
    return None


def later_notes(close: MonthClose) -> QuerySet[AuditEntry]:
    """From people who went to close the month, and found it closed."""
    notes = AuditEntry.objects.filter(subject=_subject(close), action="month_noted")
    return notes.order_by("number")


def close_month(
    *, account: Account, month: Period, actor: User, note: str = "", seen: str | None = None
) -> MonthClose:
    """A month that does not tie out can be closed too, but only with a note that says why.

    `seen` is the `version` of the figures that the person saw. No others are stored.
    """
    rights.CLOSE_MONTH.require(actor)
    note = clean_text(note, field="note")
    if close := close_of(account, month):
        return commit(partial(_keep_note, close=close, actor=actor, note=note))
    if why := why_not_closable(account, month):
        raise Conflict("not_closable", why)
    last_row_id = _last_row_id()
    # Refuse before the journal is shut, not after.
    _require_consent(_work_out(account, month, last_row_id=last_row_id), note, seen)
    # Two commits, so that refunds wait only for the first, and not while we add up.
    _stop_posting_to(account.name, month)
    figures = _work_out(account, month, last_row_id=last_row_id)
    _require_consent(figures, note, seen)

    def step(unit: UnitOfWork) -> MonthClose:
        unit.lock_account(account.name)
        if close := close_of(account, month):
            return _keep_note(unit, close=close, actor=actor, note=note)
        if why := why_not_closable(account, month):
            raise Conflict("not_closable", why)
        digest = hashlib.sha256(figures.model_dump_json().encode()).hexdigest()
        after = {"ties_out": figures.ties_out, "note": note, "figures_sha256": digest}
        close = MonthClose(
            account_id=account.name,
            first_day=month.first_day,
            figures=figures.model_dump(mode="json"),
            last_report_row_id=last_row_id,
            note=note,
            closed_by_id=actor.pk,
            closed_at=unit.now,
        )
        unit.add(close)
        unit.audit(_subject(close), "month_closed", actor=actor, after=after)
        return close

    return commit(step)


def _subject(close: MonthClose) -> str:
    return f"month:{close.account_id}:{close.first_day:%Y-%m}"


def _keep_note(unit: UnitOfWork, *, close: MonthClose, actor: User, note: str) -> MonthClose:
    unit.lock_account(close.account_id)
    is_kept = (close.closed_by_id, close.note) == (actor.pk, note)
    if note and not is_kept and not later_notes(close).filter(actor=str(actor), after__note=note):
        unit.audit(_subject(close), "month_noted", actor=actor, after={"note": note})
    return close


def _stop_posting_to(name: str, month: Period) -> None:
    def step(unit: UnitOfWork) -> None:
        with connection.cursor() as cursor:
            # Waits out every commit that could still be posting to the month.
            cursor.execute("SET LOCAL lock_timeout = '3s'")
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [BOOKS_LOCK])
        account = unit.lock_account(name)
        account.closed_through = max(month.last_day, account.closed_through or month.last_day)

    try:
        commit(step)
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable):
            raise Conflict("busy", "A long import is running. Try again in a minute.") from None
        raise


def _require_consent(figures: Figures, note: str, seen: str | None) -> None:
    if seen is not None and (changed := figures.changed_since(seen)):
        raise Conflict(
            "changed",
            f"The month is not closed. Since you opened it, these have changed: "
            f"{', '.join(changed)}. Check them below, then close it.",
        )
    if not figures.ties_out and not note:
        message = "This month does not tie out. To close it all the same, say why in a note."
        raise InvalidInput("required", message, field="note")


def _last_row_id() -> int:
    last: int = ReportRow.objects.aggregate(last=Max("pk", default=0))["last"]
    return last


def _work_out(account: Account, month: Period, *, last_row_id: int) -> Figures:
    reader = TieOutReader(account, month, last_row_id=last_row_id)
    differences = reader.read()
    # Only days that are over, and on which the desk had this account, can lack a report.
    first = max(month.first_day, clock.local_date(account.created_at))
    last = min(month.last_day, clock.local_date(clock.now()) - timedelta(days=1))
    return Figures(
        has_reports=reader.has_reports,
        has_journal=reader.has_journal,
        uncovered_days=uncovered_days(account.name, first, last) if reader.has_reports else [],
        roll_forward=roll_forward.roll_forward(account.name, month),
        tie_out=reader.totals,
        differences=differences,
        difference_count=reader.counts.total(),
        open_count=reader.counts[False],
        days=roll_forward.outcomes_by_day(account.name, month),
        listings=controls.listings(account.name, month),
    )
