"""Carries an uploaded file to a batch. A small one is done at once, a large one by the worker."""

from dataclasses import asdict
from datetime import timedelta
from typing import IO
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.functions import Length

from refunds import clock, jobs
from refunds.domain import rights
from refunds.domain.errors import Conflict, DeskError, InvalidInput, NotFound
from refunds.models import BatchUpload, User
from refunds.models.batch import UploadState
from refunds.services.batches import content, progress
from refunds.services.batches.importing import Imported, import_file, is_long, printable_name
from refunds.services.batches.previewing import Preview, preview_file
from refunds.services.batches.rows import LIMITS, HiddenRows
from refunds.spreadsheets.records import MEGABYTE

SMALL_BYTES = 32 * 1024
KEPT_FOR = timedelta(hours=24)
MAX_TRIES = 3
MAX_OPEN_UPLOADS = 20
IN_PROGRESS = (UploadState.CHECKING, UploadState.STORING)


def upload_file(*, file: IO[bytes], name: str, actor: User) -> UUID:
    rights.REQUEST.require(actor)
    data = file.read(LIMITS.bytes + 1)
    if len(data) > LIMITS.bytes:
        problem = f"The file is larger than {LIMITS.bytes // MEGABYTE} MB. Split it."
        raise InvalidInput("too_large", problem, field="file")
    if open_uploads(actor).count() >= MAX_OPEN_UPLOADS:
        problem = f"You have {MAX_OPEN_UPLOADS} files waiting. Finish or discard one first."
        raise Conflict("too_many_uploads", problem, field="file")
    with transaction.atomic():
        upload = BatchUpload.objects.create(
            name=printable_name(name),
            uploaded_by=actor,
            state=UploadState.CHECKING,
            created_at=clock.now(),
        )
        content.store(upload.pk, data)
    _advance_or_enqueue(upload.pk)
    return upload.pk


def choose_rows(*, upload_id: UUID, actor: User, hidden_rows: HiddenRows) -> None:
    """Once only, so that no other tab can change what a preview on the screen would store."""
    rights.REQUEST.require(actor)
    upload = BatchUpload.objects.filter(pk=own_upload(upload_id, actor).pk)
    asking = upload.filter(state=UploadState.READY, preview__undecided__0__isnull=False)
    if asking.update(state=UploadState.CHECKING, preview={"hidden_rows": hidden_rows}):
        _advance_or_enqueue(upload_id)
    elif not upload.filter(preview__hidden_rows=hidden_rows).exists():
        problem = "This file's rows are chosen already. To choose others, upload it again."
        raise Conflict("already_chosen", problem)


def confirm_upload(*, upload_id: UUID, actor: User) -> None:
    rights.REQUEST.require(actor)
    own = own_upload(upload_id, actor)
    if own.state in (UploadState.CHECKING, UploadState.REFUSED) or own.preview.get("undecided"):
        raise Conflict("not_ready", "This file has not passed its check.")
    ready = BatchUpload.objects.filter(pk=upload_id, state=UploadState.READY)
    if ready.update(state=UploadState.STORING):
        _advance_or_enqueue(upload_id, may_wait=is_long(Preview(**own.preview)))


def _advance_or_enqueue(upload_id: UUID, *, may_wait: bool = False) -> None:
    """A long import may wait minutes for its turn, however few bytes it has."""
    sized = BatchUpload.objects.alias(size=Length("content"))
    if not may_wait and sized.filter(pk=upload_id, size__lte=SMALL_BYTES).exists():
        advance(upload_id)
    else:
        jobs.enqueue("batch_uploads")


def discard_upload(*, upload_id: UUID, actor: User) -> None:
    unconfirmed = (UploadState.CHECKING, UploadState.READY, UploadState.REFUSED)
    upload = BatchUpload.objects.filter(pk=own_upload(upload_id, actor).pk, state__in=unconfirmed)
    if not upload.delete()[0]:
        raise Conflict("already_confirmed", "Too late to discard this file. Cancel its batch.")


def own_upload(upload_id: UUID, actor: User) -> BatchUpload:
    upload = BatchUpload.objects.defer("content").filter(pk=upload_id, uploaded_by=actor).first()
    if upload is None:
        raise NotFound("not_found", "You have no such upload. One is kept for 24 hours.")
    return upload


def open_uploads(actor: User) -> QuerySet[BatchUpload]:
    own = BatchUpload.objects.filter(uploaded_by=actor).defer("content", "preview")
    return own.filter(state__in=(*IN_PROGRESS, UploadState.READY)).order_by("-pk")


def due_uploads() -> QuerySet[BatchUpload]:
    return BatchUpload.objects.filter(state__in=IN_PROGRESS).order_by("tries", "pk")


def expired_uploads(now: clock.Moment) -> QuerySet[BatchUpload]:
    old = BatchUpload.objects.filter(created_at__lt=now - KEPT_FOR)
    return old.exclude(state=UploadState.STORING)


def advance(upload_id: UUID) -> None:
    due = due_uploads().filter(pk=upload_id).defer("content")
    due.update(tries=F("tries") + 1)  # Committed first: a file that kills its worker is given up.
    if upload := due.filter(state=UploadState.CHECKING).first():
        _record(upload, _attempt(upload))
        return
    with transaction.atomic():  # The batch and the upload's end share a commit.
        if upload := due.select_for_update(skip_locked=True).first():
            _record(upload, _attempt(upload))


def _attempt(upload: BatchUpload) -> Imported:
    actor, hidden_rows = upload.uploaded_by, upload.preview.get("hidden_rows")
    try:
        if upload.tries > MAX_TRIES:
            raise Conflict("gave_up", "The desk was interrupted on this file. Upload it again.")
        with content.opened(upload.pk) as file, progress.published(upload) as on_progress:
            if upload.state == UploadState.CHECKING:
                preview = preview_file(
                    file=file, actor=actor, hidden_rows=hidden_rows, on_progress=on_progress
                )
                return Imported(preview, None)
            return import_file(
                file=file,
                name=upload.name,
                actor=actor,
                hidden_rows=hidden_rows,
                shown_to_replace=upload.preview.get("to_replace", ()),
                on_progress=on_progress,
            )
    except DeskError as error:
        return Imported(Preview(problems=[(None, error.message)]), None)


def _record(upload: BatchUpload, outcome: Imported) -> None:
    if outcome.preview.undecided:
        state = UploadState.READY  # It waits for its uploader, so the file is kept.
    elif outcome.preview.problems:
        state = UploadState.REFUSED
    elif upload.state == UploadState.CHECKING and outcome.preview.new:
        state = UploadState.READY
    else:
        state = UploadState.DONE
    BatchUpload.objects.filter(pk=upload.pk, state=upload.state).update(
        state=state,
        tries=0,
        preview=asdict(outcome.preview),
        batch=outcome.batch,
        content=F("content") if state == UploadState.READY else b"",
    )
