"""What the docs say can be uploaded gets through nginx, waitress and Django."""

import io
import re
import tracemalloc
from pathlib import Path

import pytest

from reconciliation.inbound import webhooks
from reconciliation.reports.importing import MAX_UPLOAD_BYTES
from refunds.project.running import web
from refunds.services import findings
from refunds.services.batches import content, uploads
from refunds.services.batches.rows import LIMITS
from refunds.spreadsheets.records import MEGABYTE

ROOT = Path(__file__).parents[2]


def test_nginx_takes_what_waitress_does_at_every_address():
    example = (ROOT / "deploy/nginx.conf").read_text()
    sizes = re.findall(r"client_max_body_size (\w+);", example)
    assert sizes == [f"{web.MAX_BODY_BYTES // MEGABYTE}m"]
    assert "client_max_body_size" in example.partition("location")[0]
    assert f"bodies of {web.MAX_BODY_BYTES >> 30} GB" in (ROOT / "docs/operations.md").read_text()


@pytest.mark.parametrize(
    ("page", "words", "each", "files"),
    [
        ("batches", f"{LIMITS.rows:,} rows, {{}} MB", LIMITS.bytes, 1),
        ("reports", "{} MB by upload", MAX_UPLOAD_BYTES, 1),
        ("operations", "upload can have {} MB", MAX_UPLOAD_BYTES, 1),
        ("operators", "{} MB each", findings.MAX_ATTACHMENT_BYTES, findings.MAX_ATTACHMENTS),
        ("watching", "more than {} MB", webhooks.MAX_BYTES, 1),
    ],
)
def test_each_limit_is_as_documented_and_below_the_servers(page, words, each, files):
    text = " ".join((ROOT / f"docs/{page}.md").read_text().split())
    assert words.format(each // MEGABYTE) in text
    assert each * files + MEGABYTE < web.MAX_BODY_BYTES  # With room for the rest of the form.


def test_a_batch_file_at_the_limit_is_kept_whole_and_one_past_it_is_explained(client, desk):
    client.force_login(desk.cast.requester)
    data = (bytes(range(251)) * (LIMITS.bytes // 251 + 1))[: LIMITS.bytes]

    refusal = client.post("/batches/new/", {"file": io.BytesIO(data + b"x")})
    assert "larger than 50 MB" in refusal.text
    assert client.post("/batches/new/", {"file": io.BytesIO(data)}).status_code == 302

    tracemalloc.start()
    with content.opened(uploads.open_uploads(desk.cast.requester).get().pk) as file:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert file.read() == data
    assert peak < LIMITS.bytes // 2
