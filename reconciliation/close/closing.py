"""Works out a month's figures, and fixes them for good."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from django.db import OperationalError, connection, transaction
from django.db.backends.utils import CursorWrapper
from django.db.models import Max, QuerySet
from psycopg.errors import LockNotAvailable

from reconciliation.close import controls, kept, roll_forward
from reconciliation.close.figures import Figures
from reconciliation.close.period import Period
from reconciliation.close.tie_out import TieOutReader
from reconciliation.models.reports import MonthClose, Report, ReportMovement
from reconciliation.reports.importing import IMPORT_LOCK
from reconciliation.reports.queries import uncovered_days
from refunds import clock, configuration
from refunds.domain import rights, skew
from refunds.domain.errors import Conflict, InvalidInput
from refunds.domain.text import clean_text
from refunds.models import Account, AuditEntry, User
from refunds.queries.snapshot import one_snapshot
from refunds.services import provider_time
from refunds.store import clock_check
from refunds.store.commit import BOOKS_LOCK, commit
from refunds.store.unit_of_work import UnitOfWork


def close_of(account: Account, month: Period) -> MonthClose | None:
    return MonthClose.objects.filter(account=account, first_day=month.first_day).first()


def figures_of(account: Account, month: Period) -> Figures:
    """As they were fixed, or else from the records as they are now."""
    if close := close_of(account, month):
        return Figures.model_validate(close.figures)
    # For a month before the first close, what has come since counts in the open month.
    later = account.closes.filter(first_day__gt=month.first_day).order_by("first_day").first()
    return _work_out(account, month, last_movement_id=later.last_report_row_id if later else None)


def keep_large_months() -> None:
    """This month and the last, so that their pages need not wait for the figures."""
    this = Period.month_of(clock.local_date(clock.now()))
    for account in Account.objects.filter(is_configured=True):
        for month in (this, this.month_before):
            if not close_of(account, month) and kept.is_large(account, month):
                figures_of(account, month)


def check_clock_again() -> None:
    """With no lookups, an idle account would go on showing a clock that has been set right."""
    for name in _with_wrong_clock().values_list("pk", flat=True):
        if theirs := provider_time.ask(name):
            commit(partial(clock_check.compare, name=name, theirs=theirs))


def _with_wrong_clock() -> QuerySet[Account]:
    """The desk has one clock, whichever account's provider showed it to be wrong."""
    names = list(configuration.current().accounts)
    return Account.objects.filter(pk__in=names).exclude(clock_skew_seconds=0).order_by("pk")


def why_not_closable(account: Account, month: Period) -> str | None:
    if wrong := _with_wrong_clock().first():
        return f"No month closes on a wrong clock ({wrong.name}). {skew.problem_of(wrong)}"
    if clock.now() < month.end:
        return "The month has not ended."
    last = MonthClose.objects.filter(account=account).order_by("first_day").last()
    if last and last.first_day >= month.first_day:
        return f"The books are closed up to the end of {last.first_day:%B %Y}."
    if last and last.first_day != month.month_before.first_day:
        return f"Close {Period.month_of(last.first_day).month_after.first_day:%B %Y} first."
    if Report.objects.filter(account=account, finished_at=None).exists():
        return "A report of this account is still being imported or withdrawn."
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
    last_movement_id = _last_movement_id(account)
    # Refuse before the journal is shut, not after.
    _require_consent(_work_out(account, month, last_movement_id=last_movement_id), note, seen)
    # Two commits, so that refunds wait only for the first, and not while we add up.
    _stop_posting_to(account.name, month)
    figures = _work_out(account, month, last_movement_id=last_movement_id)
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
            last_report_row_id=last_movement_id,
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


@contextmanager
def _waiting_briefly() -> Iterator[CursorWrapper]:
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL lock_timeout = '3s'")
            yield cursor
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable):
            raise Conflict("busy", "A long import is running. Try again in a minute.") from None
        raise


def _stop_posting_to(name: str, month: Period) -> None:
    def step(unit: UnitOfWork) -> None:
        with _waiting_briefly() as cursor:  # For every commit that could still post to the month.
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [BOOKS_LOCK])
        account = unit.lock_account(name)
        account.closed_through = max(month.last_day, account.closed_through or month.last_day)

    commit(step)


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


def _last_movement_id(account: Account) -> int:
    """Waits for an import, which may hold lower ids that it has yet to commit."""
    with _waiting_briefly() as cursor:
        lock = (IMPORT_LOCK, account.name)
        cursor.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", lock)
        last: int = ReportMovement.objects.aggregate(last=Max("pk", default=0))["last"]
    return last


def _work_out(account: Account, month: Period, *, last_movement_id: int | None) -> Figures:
    began = clock.now()
    # Or a report that arrived midway could count as coverage, and its rows go uncompared.
    with one_snapshot():
        basis = kept.basis_of(account)
        reader = TieOutReader(account, month, last_movement_id=last_movement_id)
        differences = reader.read()
        figures = Figures(
            has_reports=reader.has_reports,
            has_journal=reader.has_journal,
            uncovered_days=uncovered_days(account.name, *month.ends) if reader.has_reports else [],
            roll_forward=roll_forward.roll_forward(account.name, month),
            tie_out=reader.totals,
            differences=differences,
            difference_count=reader.counts.total(),
            open_count=reader.counts[False],
            days=roll_forward.outcomes_by_day(account.name, month),
            listings=controls.listings(account.name, month, explaining=reader.closed_by_hand),
        )
    kept.keep(account, month, figures, as_of=began, basis=basis)
    return figures
