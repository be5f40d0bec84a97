"""Imports a settlement report: reads it whole, stores its rows, matches them, and concludes."""

import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date, timedelta
from functools import partial
from pathlib import Path

from django.core.files import File
from django.db import connection, transaction
from django.db.models import QuerySet

from reconciliation.models.reports import Report, ReportRow, ReportState, UploadChunk
from reconciliation.reports import (
    costs,
    differences,
    matching,
    missing,
    queries,
    staging,
    storing,
    withdrawing,
)
from reconciliation.reports.formats import require_formats
from reconciliation.reports.withdrawing import COMMAND_LINE
from refunds import clock, configuration, jobs
from refunds.clients import capabilities_of
from refunds.domain import rights
from refunds.domain.errors import DeskError, InvalidInput
from refunds.models import Account, User
from refunds.services.accounts import note_coverage
from refunds.spreadsheets.records import MEGABYTE
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

Progress = Callable[[Report], None]

OLDEST_DAY = timedelta(days=3660)
# An import looks this far before its report for missing rows. The hourly review takes the rest.
LOOK_BACK = timedelta(days=35)
IMPORT_LOCK = 0x52_50_52_54
MAX_UPLOAD_BYTES = 512 * MEGABYTE
CHUNK_BYTES = MEGABYTE
MAX_TRIES = 3
_AUDITED = ("account_id", "file_name", "sha256", "starts_at", "ends_at", "rows_read", "new_rows")


def import_report(
    *,
    account: str,
    path: Path,
    actor: User | None,
    days: tuple[date, date] | None = None,
    progress: Progress = lambda report: None,
) -> Report:
    """`actor` is None only for the command line. `days` are the first and last that it covers."""
    report = new_report(account=account, file_name=path.name, actor=actor, days=days)
    with turn_at(account):
        take_in(report, path, progress)
        finish(account, progress=progress)
    report.refresh_from_db()
    return report


def new_report(
    *, account: str, file_name: str, actor: User | None, days: tuple[date, date] | None
) -> Report:
    if actor:
        rights.IMPORT_REPORT.require(actor)
    require_formats(configuration.account_settings(account).provider)
    report = Report(
        account_id=account,
        file_name="".join(filter(str.isprintable, file_name))[:200],
        uploaded_by=actor,
        created_at=clock.now(),
        state=ReportState.UPLOADED,
    )
    if days:
        first, last = days
        today = clock.local_date(report.created_at)
        if last > today:
            raise InvalidInput("invalid", "A report cannot cover a day to come.", field="last_day")
        if not today - OLDEST_DAY <= first <= last:
            message = "The first day must not be after the last, or over ten years ago."
            raise InvalidInput("invalid", message, field="first_day")
        report.starts_at = clock.start_of(first)
        end = clock.start_of(last + timedelta(days=1)) - timedelta(microseconds=1)
        report.ends_at = min(end, report.created_at)
    return report


@contextmanager
def turn_at(account: str, *, wait: bool = True) -> Iterator[bool]:
    """One process at a time works on an account's reports. The turn ends with its connection."""
    function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
    lock = (IMPORT_LOCK, account)
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {function}(%s, hashtext(%s))", lock)
        is_ours = cursor.fetchone()[0] is not False
    try:
        yield is_ours
    finally:
        if is_ours and connection.is_usable():
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_unlock(%s, hashtext(%s))", lock)


def take_in(report: Report, path: Path, progress: Progress) -> None:
    """Store all of the file's rows, or raise and store none."""
    with staging.staged(report, path, progress), transaction.atomic():
        storing.store(report)
        report.state, report.percent = ReportState.MATCHING, 0
        report.save()
        report.chunks.all().delete()
        after = {name.removesuffix("_id"): str(getattr(report, name)) for name in _AUDITED}
        subject, actor = f"report:{report.pk}", report.uploaded_by or COMMAND_LINE
        commit(lambda unit: unit.audit(subject, "report_stored", actor=actor, after=after))


def finish(
    account_name: str, *, progress: Progress = lambda report: None, deadline: float = math.inf
) -> None:
    """Carry out every unfinished withdrawal and import, also one that was interrupted."""
    account = Account.objects.get(pk=account_name)
    withdrawn = list(account.reports.filter(state=ReportState.WITHDRAWING).order_by("pk"))
    for report in withdrawn:
        withdrawing.undo(account, report)
    unfinished = account.reports.filter(state=ReportState.MATCHING).order_by("pk")
    reports = list(unfinished)
    left = matching.waiting_rows(account_name).count()
    total = max(left, sum(report.new_rows for report in reports), 1)
    for count in matching.match_waiting(account):
        left -= count
        percent = 100 * (total - left) // total
        if reports and percent != reports[-1].percent:
            unfinished.update(percent=percent)
            reports[-1].percent = percent
            progress(reports[-1])
        if time.monotonic() > deadline and not withdrawn:  # It would start over each time.
            return
    settle_cases(account, ReportRow.objects.all())
    for report in (*reports, *withdrawn):
        costs.book_costs_of(report)
    if withdrawn:
        missing.end_uncovered(account)
        missing.open_missing(account)
    elif starts := [report.starts_at for report in reports if report.starts_at]:
        missing.open_missing(account, made_since=min(starts) - LOOK_BACK)
    _tell_restore_wait(account)
    for report in reports:  # Last, so that a crash above leaves it to be finished again.
        commit(partial(_conclude, report=report, counts=asdict(queries.tally(report))))
    for report in withdrawn:
        commit(partial(_conclude_withdrawal, report=report))


def settle_cases(account: Account, rows: QuerySet[ReportRow]) -> None:
    """Look again at those of `rows` that are unmatched, and end the cases that now agree."""
    changed = matching.review_unmatched(account, rows)
    for _ in matching.match_waiting(account):
        pass
    costs.book_costs(account.name, changed)
    differences.end_agreed(account.name)
    missing.end_found(account.name)


def _conclude(unit: UnitOfWork, *, report: Report, counts: dict[str, int]) -> None:
    locked = unit.lock(Report, report.pk)
    locked.state, locked.finished_at, locked.percent = ReportState.IMPORTED, unit.now, 100
    unit.audit(f"report:{report.pk}", "report_imported", after=counts)


def _conclude_withdrawal(unit: UnitOfWork, *, report: Report) -> None:
    locked = unit.lock(Report, report.pk)
    locked.state, locked.finished_at = ReportState.WITHDRAWN, unit.now


def _tell_restore_wait(account: Account) -> None:
    if account.backup_taken_at is None or capabilities_of(account.provider).has_lookup:
        return
    for span in queries.unbroken_coverage(account.name):
        if span.start <= account.backup_taken_at <= span.end:
            note_coverage(name=account.name, since=span.start, until=span.end)


def upload_report(
    *, account: str, file: "File[bytes]", actor: User, days: tuple[date, date] | None = None
) -> Report:
    """The web process only stores the file. A worker, on any machine, imports it."""
    report = new_report(account=account, file_name=file.name or "", actor=actor, days=days)
    if file.size > MAX_UPLOAD_BYTES:
        message = (
            f"The file is larger than {MAX_UPLOAD_BYTES // MEGABYTE} MB. "
            "Split it, or import it with the command import_report."
        )
        raise InvalidInput("too_large", message, field="file")
    after = {"account": account, "file_name": report.file_name, "bytes": file.size}
    with transaction.atomic():
        report.save()
        for number, content in enumerate(file.chunks(CHUNK_BYTES)):
            UploadChunk.objects.create(report=report, number=number, content=content)
        jobs.enqueue("import_reports")
        subject = f"report:{report.pk}"
        commit(lambda unit: unit.audit(subject, "report_uploaded", actor=actor, after=after))
    return report


def take_in_next(account: str) -> None:
    """Store the rows of the account's oldest upload, or refuse it. The caller has the turn."""
    waiting = Report.objects.filter(account=account, state=ReportState.UPLOADED)
    report = waiting.order_by("pk").first()
    if report is None:
        return
    if report.tries >= MAX_TRIES:  # A file that kills its worker must not block those behind it.
        _refuse(report, f"The import broke off {MAX_TRIES} times. The worker's log may say why.")
        return
    report.tries += 1
    report.save(update_fields=["tries"])
    with tempfile.NamedTemporaryFile() as file:
        for pk in report.chunks.order_by("number").values_list("pk", flat=True):
            file.write(UploadChunk.objects.get(pk=pk).content)
        file.flush()
        try:
            take_in(report, Path(file.name), _save_progress)
        except DeskError as refusal:
            _refuse(report, refusal.message)


def _save_progress(report: Report) -> None:
    report.save(update_fields=["rows_read", "percent"])


def _refuse(report: Report, why: str) -> None:
    def step(unit: UnitOfWork) -> None:
        locked = unit.lock(Report, report.pk)
        locked.state, locked.refusal, locked.finished_at = ReportState.REFUSED, why, unit.now
        locked.rows_read = locked.percent = 0
        report.chunks.all().delete()
        # The reason can quote a cell, so it stays out of the audit log.
        unit.audit(f"report:{report.pk}", "report_refused")

    commit(step)
