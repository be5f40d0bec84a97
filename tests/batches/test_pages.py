import csv
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from openpyxl import load_workbook

from refunds.jobs import all_jobs
from refunds.models import Batch, BatchUpload, Refund, User
from refunds.services import requesting
from refunds.services.batches import deciding, progress, uploads
from refunds.tasks import carry_out_decisions, work_on_uploads
from tests.batches.files import as_csv, imported, rows_for


@pytest.fixture
def upload(client, desk):
    """Gives the address of the preview."""
    client.force_login(desk.cast.requester)

    def upload(rows):
        file = as_csv(rows)
        file.name = "concert.csv"
        return client.post("/batches/new/", {"file": file}).url

    return upload


def kept_content():
    return b"".join(map(bytes, BatchUpload.objects.values_list("content", flat=True)))


def test_a_file_is_stored_once_when_confirmed_and_then_dropped(client, desk, upload):
    preview = upload(rows_for(desk, 3, customer="Ada Buyer"))
    assert "$120.00" in client.get(preview).text
    assert not Refund.objects.exists()
    assert b"Ada Buyer" in kept_content()
    client.post(f"{preview}confirm/")
    work_on_uploads()
    reply = client.post(f"{preview}confirm/", follow=True)
    assert reply.request["PATH_INFO"] == f"/batches/{Batch.objects.get(size=3).pk}/"
    assert kept_content() == b""
    assert "Ada" not in str(BatchUpload.objects.get().preview)


def test_a_large_file_is_left_to_the_worker(client, desk, upload, monkeypatch):
    monkeypatch.setattr(uploads, "SMALL_BYTES", 10)
    preview = upload(rows_for(desk, 3))
    assert "Checking every row" in client.get(preview).text
    assert all_jobs()["batch_uploads"].is_due()
    work_on_uploads()
    assert not all_jobs()["batch_uploads"].is_due()
    client.post(f"{preview}confirm/")
    assert "Storing 3 refunds" in client.get(preview).text
    assert not Refund.objects.exists()
    work_on_uploads()
    assert "Open the batch" in client.get(preview, headers={"X-Desk-Refresh": "1"}).text
    assert Refund.objects.count() == 3


def test_a_small_file_of_many_rows_keeps_no_request_waiting_for_its_turn(client, desk, upload):
    client.post(f"{upload(rows_for(desk, 2))}confirm/")
    assert Refund.objects.count() == 2
    page = client.post(f"{upload(rows_for(desk, 3, prefix='long'))}confirm/", follow=True)
    assert "Waiting for the worker" in page.text
    assert Refund.objects.count() == 2


@pytest.mark.django_db(transaction=True)
def test_the_page_shows_progress_before_the_import_commits(client, desk, upload, monkeypatch):
    monkeypatch.setattr(uploads, "SMALL_BYTES", 10)
    monkeypatch.setattr(progress, "EVERY_SECONDS", 0)
    preview, pages = upload(rows_for(desk, 4)), []

    def look():
        pages.append((client.get(preview).text, Refund.objects.count()))
        connections.close_all()

    class Watched(ThreadPoolExecutor):
        def submit(self, *call):
            super().submit(*call).result()
            with ThreadPoolExecutor(1) as browser:
                browser.submit(look).result()

    monkeypatch.setattr(progress, "ThreadPoolExecutor", Watched)
    work_on_uploads()
    assert "%, 2 rows" in pages[0][0] and "Checking: " in pages[0][0]
    client.post(f"{preview}confirm/")
    work_on_uploads()
    assert [stored for page, stored in pages if "Storing: 50%, 2 rows" in page] == [0]
    assert Refund.objects.count() == 4


def test_a_file_that_keeps_breaking_the_worker_is_given_up(client, desk, upload, monkeypatch):
    monkeypatch.setattr(uploads, "SMALL_BYTES", 10)
    monkeypatch.setattr(uploads, "preview_file", lambda **_: 1 / 0)
    preview = upload(rows_for(desk, 1))
    for _ in range(uploads.MAX_TRIES):
        with pytest.raises(ZeroDivisionError):
            work_on_uploads()
    work_on_uploads()
    assert "Upload it again" in client.get(preview).text


def test_a_refused_file_is_dropped_and_cannot_be_confirmed(client, desk, upload):
    preview = upload(rows_for(desk, 2, amount="<b>=1"))
    client.post(f"{preview}confirm/")
    page = client.get(preview).text
    assert "Line 3" in page and "&lt;b&gt;=1" in page
    assert len(client.get(f"{preview}problems.csv").getvalue().splitlines()) == 3
    assert (kept_content(), Refund.objects.count()) == (b"", 0)


def test_a_reference_taken_since_the_preview_is_named(client, desk, upload):
    preview = upload(rows_for(desk, 3))
    desk.request(reference="ticket-3")
    client.post(f"{preview}confirm/")
    work_on_uploads()
    assert "Line 4" in client.get(preview).text
    assert Refund.objects.count() == 1


def test_an_unused_upload_goes_when_discarded_or_after_a_day(client, desk, upload):
    client.post(f"{upload(rows_for(desk, 1))}discard/")
    upload(rows_for(desk, 1))
    assert BatchUpload.objects.count() == 1
    desk.clock.advance(hours=25)
    assert all_jobs()["batch_uploads"].is_due()
    work_on_uploads()
    assert not BatchUpload.objects.exists()


def test_an_upload_is_its_owners_alone(client, desk, upload):
    preview = upload(rows_for(desk, 1))
    client.force_login(User.objects.create(username="colleague", roles=["requester"]))
    assert client.get(preview).status_code == 404
    client.post(f"{preview}confirm/")
    assert not Refund.objects.exists()


def test_results_show_each_outcome_hold_no_formula_and_import_as_nothing_new(client, desk):
    rows = rows_for(desk, 2, customer="=1+1")
    batch = imported(desk, rows).batch
    desk.provider.inject("fail_at_once", payment=rows[1]["payment"])
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    carry_out_decisions()
    desk.work()
    failed = batch.refunds.get(state="failed")
    requesting.replace_refund(refund_id=failed.pk, actor=desk.cast.operator)
    client.force_login(desk.cast.auditor)

    content = client.get(f"/batches/{batch.pk}/results/").getvalue()
    workbook = client.get(f"/batches/{batch.pk}/results/?as=xlsx").getvalue()

    first, second = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    assert first["provider_refund_id"] == desk.provider.refunds_for(first["payment"])[0].id
    assert (first["state"], first["amount"], first["customer"]) == ("succeeded", "40.00", "'=1+1")
    assert (second["state"], second["replacement_state"]) == ("failed", "awaiting_approval")
    cell = load_workbook(io.BytesIO(workbook)).active["H2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")
    for again in (content, workbook):
        assert imported(desk, io.BytesIO(again)).preview.stored_before == 2


def test_a_file_that_another_overtook_says_where_its_other_rows_are(client, desk, upload):
    rows = rows_for(desk, 3)
    preview = upload(rows)
    imported(desk, rows[:1], desk.cast.shop)
    client.post(f"{preview}confirm/")
    work_on_uploads()
    page = client.get(preview, headers={"X-Desk-Refresh": "1"}).text
    assert "2 refunds are requested. 1 more was requested before." in page


def test_a_decision_that_another_overtook_says_how_many_it_reached(client, desk):
    batch = imported(desk, rows_for(desk, 4)).batch
    for approver in (desk.cast.approver, desk.cast.second_approver):  # Each reaches two at once.
        deciding.approve_batch(batch_id=batch.pk, actor=approver)
    carry_out_decisions()
    client.force_login(desk.cast.auditor)
    assert client.get(f"/batches/{batch.pk}/").text.count("(Applied to 2 of 4)") == 2
