"""What views share: reading a form, and answering with a message, a question or a file."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any
from uuid import UUID

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.utils.http import content_disposition_header, url_has_allowed_host_and_scheme

from refunds.domain.errors import DeskError, InvalidInput
from refunds.domain.text import MAX_NOTE_LENGTH
from refunds.models import User
from refunds.spreadsheets.writing import CSV_TYPE, Cell, csv_chunks
from refunds.spreadsheets.writing_workbooks import XLSX_TYPE, xlsx_chunks

View = Callable[..., HttpResponseBase]
BROKEN_OFF = b"\r\nTHIS FILE IS INCOMPLETE. The download failed. Do not use it.\r\n"
_LEVELS = {"good": messages.SUCCESS, "warn": messages.WARNING, "bad": messages.ERROR}


class DeskRequest(HttpRequest):
    """What a view gets: somebody is signed in."""

    user: User
    page_address: str  # After a button, the page to show in place of repeating its POST.


def origin_of(request: HttpRequest) -> str:
    """The page that the form was on, provided that it is one of ours."""
    origin = request.POST.get("origin") or request.headers.get("Referer", "")
    is_ours = url_has_allowed_host_and_scheme(origin, {request.get_host()})
    return origin if is_ours and "://" in origin else "/"


def tell(request: HttpRequest, message: str, tone: str = "good") -> None:
    messages.add_message(request, _LEVELS.get(tone, messages.INFO), message)


def back(request: HttpRequest, message: str = "", tone: str = "good") -> HttpResponse:
    tell(request, message, tone)  # Django drops an empty message.
    return redirect(origin_of(request))


def give_note_back(request: HttpRequest) -> None:
    """After a refusal. The dialog that it was typed in may be gone from the page."""
    if note := request.POST.get("note", "").strip()[:MAX_NOTE_LENGTH]:
        tell(request, f"Your note was not saved: “{note}”", "info")


def service_view(service: Callable[..., object], message: str) -> View:
    """Calls `service` with the arguments in the address, which `message` may name in braces."""

    def view(request: DeskRequest, **arguments: Any) -> HttpResponse:
        service(actor=request.user, **arguments)
        return back(request, message.format(**arguments))

    return view


def ask_first(request: HttpRequest, question: str, **context: Any) -> HttpResponse:
    """A page whose button posts the same form again."""
    request.page_address = origin = origin_of(request)  # type: ignore[attr-defined]
    posted = dict(request.POST.lists()) | {"origin": [origin], "ask": [], "csrfmiddlewaretoken": []}
    fields = [(name, value) for name, values in posted.items() for value in values]
    context |= {"question": question, "fields": fields, "origin": origin}
    return render(request, "admin/confirm.html", context)


@contextmanager
def errors_shown_on(form: forms.BaseForm) -> Iterator[None]:
    """A refusal ends the block, and is shown beside the field that it names, or above the form."""
    try:
        yield
    except DeskError as error:
        form.add_error(error.field if error.field in form.fields else None, error.message)


def ids_from(texts: Iterable[str], *, limit: int) -> list[UUID]:
    try:
        ids = list(dict.fromkeys(map(UUID, texts)))
    except ValueError:
        raise InvalidInput("invalid", "That is not the id of a record.") from None
    if not ids:
        raise InvalidInput("required", "Tick at least one row first.")
    if len(ids) > limit:
        raise InvalidInput("too_many", f"Tick at most {limit} rows at a time.")
    return ids


def download(
    name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]], title: str = "Refunds"
) -> StreamingHttpResponse:
    if name.endswith(".xlsx"):
        return streamed_file(name, xlsx_chunks(header, rows, title=title), XLSX_TYPE)
    return streamed_file(name, csv_chunks(header, rows), CSV_TYPE)


def streamed_file(
    name: str, chunks: Generator[bytes, None, None], content_type: str
) -> StreamingHttpResponse:
    def content() -> Iterator[bytes]:
        with closing(chunks):
            yield next(chunks, b"")  # Until here, a failure can still be answered as one.
            try:
                yield from chunks
            except Exception:
                # The connection breaks too, but a proxy on HTTP/1.0 takes that for the file's end.
                yield BROKEN_OFF
                raise

    disposition = {"Content-Disposition": content_disposition_header(True, name)}
    return StreamingHttpResponse(content(), content_type=content_type, headers=disposition)
