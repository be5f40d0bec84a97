"""A zip file that is handed on while it is being written."""

import io
import zipfile
from collections.abc import Generator, Iterable
from typing import Any


class _Pipe(io.RawIOBase):
    """It cannot seek, so `zipfile` puts each member's size after the member."""

    def __init__(self) -> None:
        self._written = bytearray()

    def write(self, data: Any) -> int:
        self._written += data
        return len(data)

    def take(self) -> bytes:
        taken, self._written = bytes(self._written), bytearray()
        return taken


def zip_chunks(members: Iterable[tuple[str, Iterable[bytes]]]) -> Generator[bytes, None, None]:
    """Each member is a name and its content, of under 2 GiB."""
    pipe = _Pipe()
    with zipfile.ZipFile(pipe, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for name, chunks in members:
            with archive.open(name, "w") as member:
                for chunk in chunks:
                    member.write(chunk)
                    if taken := pipe.take():
                        yield taken
    yield pipe.take()
