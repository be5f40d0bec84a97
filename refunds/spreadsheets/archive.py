"""An XLSX file is a zip archive of XML parts. This streams them, in bounded memory."""

import posixpath
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, NoReturn
from xml.parsers import expat

from refunds.spreadsheets.records import MEGABYTE, SAVE_AS, Limits, TableError

MAX_EXPANSION = 100  # Real workbooks unpack to 5 to 30 times their size.
MAX_RESIDENT_BYTES = 64 * MEGABYTE  # Of a part that is kept whole, such as the shared text.
MAX_ELEMENT_BYTES = 2 * MEGABYTE
MAX_DEPTH = 50
CHUNK_BYTES = 16 * 1024

TOO_LARGE = 'The workbook is too large once unpacked. Save it as "CSV UTF-8".'
NOT_A_WORKBOOK = f"This is a zip archive or another kind of document. {SAVE_AS}"

Element = tuple[str, str, dict[str, str], str]  # Its parent's name, its own, attributes, text.


class Archive:
    percent_read = 0  # Of the part that is being read.

    def __init__(self, file: IO[bytes], size: int, limits: Limits) -> None:
        self._zip = zipfile.ZipFile(file)
        if "[Content_Types].xml" not in self._zip.namelist():
            raise TableError(NOT_A_WORKBOOK)
        # zipfile never unpacks more than an entry's stated size, so the stated sizes bind.
        unpacked = sum(entry.file_size for entry in self._zip.infolist())
        if unpacked > min(limits.unpacked_bytes, max(size * MAX_EXPANSION, MEGABYTE)):
            raise TableError(TOO_LARGE)

    def links(self, part: str) -> dict[str, tuple[str, str]]:
        """The kind and name of each part that this one refers to, by the link's id."""
        folder, file = posixpath.split(part)
        return {
            link["Id"]: (
                posixpath.basename(link["Type"]),
                posixpath.normpath(posixpath.join(folder, link["Target"])).lstrip("/"),
            )
            for _, name, link, _ in self.resident(posixpath.join(folder, "_rels", f"{file}.rels"))
            if name == "Relationship"
        }

    def resident(self, part: str) -> Iterator[Element]:
        """The elements of a part whose content the caller keeps."""
        if self._zip.getinfo(part).file_size > MAX_RESIDENT_BYTES:
            raise TableError(TOO_LARGE)
        return self.elements(part)

    def elements(self, part: str) -> Iterator[Element]:
        """Each element as it closes, so children come before their parent. No tree is built."""
        opened: list[tuple[str, dict[str, str]]] = [("", {})]
        closed: list[Element] = []
        text: list[str] = []

        def start(name: str, attributes: dict[str, str]) -> None:
            opened.append((name.rpartition(":")[2], attributes))
            text.clear()

        def end(_: str) -> None:
            name, attributes = opened.pop()
            closed.append((opened[-1][0], name, attributes, "".join(text)))
            text.clear()

        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = text.append
        parser.StartDoctypeDeclHandler = _refuse_doctype
        size, unclosed_bytes = self._zip.getinfo(part).file_size, 0
        with self._zip.open(part) as xml:
            while chunk := xml.read(CHUNK_BYTES):
                parser.Parse(chunk)
                unclosed_bytes = 0 if closed else unclosed_bytes + len(chunk)
                if unclosed_bytes > MAX_ELEMENT_BYTES or len(opened) > MAX_DEPTH:
                    raise TableError(TOO_LARGE)
                self.percent_read = 100 * xml.tell() // size
                yield from closed
                closed.clear()
        parser.Parse(b"", True)
        yield from closed


def _refuse_doctype(*declaration: object) -> NoReturn:
    raise ValueError("No workbook has a DOCTYPE, whose entities could expand without limit.")


@contextmanager
def workbook_faults() -> Iterator[None]:
    try:
        yield
    except TableError:
        raise
    except Exception as error:  # Zip, its codecs, XML and bad values each raise their own kinds.
        raise TableError("The workbook is damaged or cut off. Save or fetch it again.") from error
