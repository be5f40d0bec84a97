import psycopg
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection

from reconciliation.admin import reports as pages
from reconciliation.models import Report, ReportRow, UploadChunk
from reconciliation.reports import importing, storing
from reconciliation.tasks import import_waiting
from tests.reports import files


@pytest.fixture
def upload(desk, client):
    client.force_login(desk.cast.operator)

    def upload(text, name="march.csv", **fields):
        file = SimpleUploadedFile(name, text.encode())
        return client.post("/reports/new/", {"account": desk.account, "file": file, **fields})

    return upload


def strangers(desk, *ids):
    return files.stripe(*(files.stripe_row(desk.clock.now(), id=id, payment=id) for id in ids))


def test_the_web_process_only_stores_an_upload_and_the_worker_imports_it(desk, client, upload):
    refund = desk.sent(fault="lost_reply")
    [made] = desk.at_provider(refund)
    row = files.stripe_row(desk.clock.now(), id=made.id, payment=made.payment_id, key=refund.key)
    fees = [files.stripe_row(desk.clock.now(), "fee", id="x" * 5000)] * 300

    url = upload(files.stripe(*fees, row)).url

    assert UploadChunk.objects.count() > 1
    assert (desk.state(refund), ReportRow.objects.count()) == ("unknown", 0)
    assert "Waiting for its turn" in client.get(url).text
    import_waiting()
    assert (desk.state(refund), UploadChunk.objects.count()) == ("succeeded", 0)
    page = client.get(url).text
    assert "1 matched, 0 unmatched, 300 not a refund" in page
    assert refund.reference in page
    assert "10 Mar 2026 to 10 Mar 2026" in client.get("/reports/").text


def test_a_refused_upload_shows_why_and_keeps_nothing_of_the_file(desk, client, upload):
    url = upload(strangers(desk, "re_1", "re_2")[:-30]).url
    import_waiting()
    assert "Line 3: The file looks cut off" in client.get(url).text
    assert (UploadChunk.objects.count(), ReportRow.objects.count()) == (0, 0)


def test_the_form_refuses_what_it_can_see_at_once(desk, upload, monkeypatch):
    text = strangers(desk, "re_1")
    assert "Give both days" in upload(text, first_day="2026-03-01").text
    assert "must not be after" in upload(text, first_day="2026-03-02", last_day="2026-03-01").text
    assert "a day to come" in upload(text, first_day="2026-03-02", last_day="9999-12-31").text
    assert "ten years" in upload(text, first_day="0001-01-01", last_day="0001-01-02").text
    monkeypatch.setattr(importing, "MAX_UPLOAD_BYTES", 10)
    assert "larger than" in upload(text).text
    assert not Report.objects.exists()


def test_a_file_that_keeps_killing_its_worker_does_not_block_the_next(desk, upload, monkeypatch):
    upload(strangers(desk, "re_1"))
    upload(strangers(desk, "re_2"))
    with monkeypatch.context() as patch:
        patch.setattr(storing, "store", lambda report: 1 / 0)
        for _ in range(importing.MAX_TRIES):
            with pytest.raises(ZeroDivisionError):
                import_waiting()

    import_waiting()
    import_waiting()

    assert [report.state for report in Report.objects.order_by("pk")] == ["refused", "imported"]


def test_the_worker_leaves_an_account_alone_while_another_process_imports(desk, upload):
    upload(strangers(desk, "re_1"))
    with psycopg.connect(**connection.get_connection_params()) as other:
        lock = [importing.IMPORT_LOCK, "stripe"]
        other.execute("SELECT pg_advisory_lock(%s, hashtext(%s))", lock)
        import_waiting()
        assert Report.objects.get().state == "uploaded"
        other.execute("SELECT pg_advisory_unlock_all()")
    import_waiting()
    assert Report.objects.get().state == "imported"


def test_rows_are_paged_and_a_files_text_stays_text(desk, client, upload, monkeypatch):
    monkeypatch.setattr(pages, "PAGE_SIZE", 1)
    url = upload(strangers(desk, "<img src=x>", "=1+1"), name="<b>.csv").url
    import_waiting()

    first, second = client.get(url).text, client.get(f"{url}?rows=unmatched&after=2").text
    download = b"".join(client.get(f"{url}rows.csv").streaming_content).decode()

    assert "&lt;img src=x&gt;" in first and "after=2" in first and "<b>.csv" not in first
    assert "=1+1" in second and "Next rows" not in second
    assert download.endswith("3,2026-03-10,refund,'=1+1,'=1+1,100.00,USD,unmatched,\r\n")
