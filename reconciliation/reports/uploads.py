"""An upload is only stored by the web process. A worker, on any machine, imports it."""

import tempfile
from datetime import date
from pathlib import Path

from django.core.files import File
from django.db import transaction

from reconciliation.models.reports import Report, ReportState, UploadChunk
from reconciliation.reports import importing
from refunds import jobs
from refunds.domain.errors import DeskError, InvalidInput
from refunds.models import User
from refunds.spreadsheets.sources import MEGABYTE
from refunds.store.commit import commit
from refunds.store.unit_of_work import UnitOfWork

MAX_UPLOAD_BYTES = 512 * MEGABYTE
CHUNK_BYTES = MEGABYTE
MAX_TRIES = 3


def upload_report(
    *, account: str, file: "File[bytes]", actor: User, days: tuple[date, date] | None = None
) -> Report:
    report = importing.new_report(
        account=account, file_name=file.name or "", actor=actor, days=days
    )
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
            importing.take_in(report, Path(file.name), _save_progress)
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
