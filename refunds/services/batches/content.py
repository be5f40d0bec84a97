"""An upload's bytes, in and out of its row. Django sends them as text, in ten times the memory."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO
from uuid import UUID

import psycopg
from django.db import connection
from django.db.models import BinaryField
from django.db.models.functions import Substr

from refunds.models import BatchUpload
from refunds.spreadsheets.records import MEGABYTE

SLICE_BYTES = 4 * MEGABYTE


def store(upload_id: UUID, content: bytes) -> None:
    sql = "UPDATE refunds_batchupload SET content = %b WHERE id = %s"
    with connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        cursor.execute(sql, [content, upload_id], prepare=False)


@contextmanager
def opened(upload_id: UUID) -> Iterator[IO[bytes]]:
    upload = BatchUpload.objects.filter(pk=upload_id)
    with tempfile.TemporaryFile() as file:
        while True:
            after = Substr("content", file.tell() + 1, SLICE_BYTES, output_field=BinaryField())
            if file.write(upload.values_list(after, flat=True).first() or b"") < SLICE_BYTES:
                break
        file.seek(0)
        yield file
