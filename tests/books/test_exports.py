import csv
import hashlib
import io
import json
import threading
import zipfile

import openpyxl
import pytest
from django.db import connection

from reconciliation.exports import refunds
from reconciliation.reports.importing import import_report
from reconciliation.reports.withdrawing import withdraw_report
from reconciliation.tasks import import_waiting
from refunds.services.findings import record_finding
from refunds.services.lookups import look_up
from refunds.spreadsheets import writing

FORMULA = '=HYPERLINK("http://x.example")'


@pytest.fixture
def auditor(client, desk):
    client.force_login(desk.cast.auditor)
    return client


def content(response):
    assert response.status_code == 200
    return b"".join(response.streaming_content)


def table(response):
    return list(csv.DictReader(io.StringIO(content(response).decode("utf-8-sig"))))


def test_the_journal_file_has_two_lines_an_entry_under_the_configured_accounts(desk, auditor):
    desk.configure_account(
        refunds_account="4900 Returns", clearing_account="1210 Stripe", payable_account="2300 Owed"
    )
    refund = desk.sent("12.50")
    desk.provider.fail(refund.provider_refund_id)
    look_up(refund_id=refund.pk, actor=desk.cast.operator)
    desk.sent("500", currency="JPY", payment=desk.payment("900", "JPY"))

    lines = table(auditor.get("/journal/entries.csv"))

    assert [(each["Account"], each["Debits"], each["Credits"]) for each in lines] == [
        ("4900 Returns", "12.50", ""),
        ("2300 Owed", "", "12.50"),
        ("2300 Owed", "12.50", ""),
        ("1210 Stripe", "", "12.50"),
        ("1210 Stripe", "12.50", ""),
        ("2300 Owed", "", "12.50"),
        ("4900 Returns", "500", ""),
        ("2300 Owed", "", "500"),
        ("2300 Owed", "500", ""),
        ("1210 Stripe", "", "500"),
    ]
    assert len({each["Journal No"] for each in lines}) == 5
    april = auditor.get("/journal/?first_day=2026-04-01&last_day=2026-04-30").context["balances"]
    assert [each.opening.minor for each in april] == [-500, 0, 500, 0, -1250, 1250]


def test_a_periods_refunds_come_with_their_approvers_evidence_and_entries(desk, auditor):
    refund = desk.sent(fault="lost_reply")
    desk.work(seconds=6)
    desk.clock.advance(days=40)
    desk.sent()

    (row,) = table(auditor.get("/audit/refunds/?first_day=2026-03-01&last_day=2026-03-31"))

    assert (row["reference"], row["requested_by"]) == (refund.reference, "requester")
    assert "approved by approver" in row["decisions"]
    assert "1 approval(s) needed" in row["policy"]
    assert "The lookup found it" in row["evidence"]
    assert "refund 100.00: debit Refunds payable" in row["journal_entries"]


def test_no_exported_cell_runs_as_a_formula(desk, auditor):
    desk.configure_account(refunds_account="@SUM(A1)")
    desk.sent(reference=FORMULA, reason="+1+1")

    for url in ("/audit/refunds/", "/journal/entries.csv", "/audit/log/?as=csv"):
        cells = [cell for row in table(auditor.get(url)) for cell in row.values()]
        assert cells
        assert not [cell for cell in cells if cell.startswith(("=", "+", "@"))]
    book = openpyxl.load_workbook(io.BytesIO(content(auditor.get("/audit/refunds/?as=xlsx"))))
    assert (book.active["A2"].value, book.active["A2"].data_type) == (FORMULA, "s")


def test_an_evidence_pack_holds_the_named_refunds_whole(desk, auditor):
    refund = desk.sent(fault="lost_request", reference="../Order 7")
    attached = [("../../letter.pdf", b"%PDF")]
    claim = {"outcome": "not_made", "evidence": "A letter.", "attachments": attached}
    record_finding(refund_id=refund.pk, actor=desk.cast.operator, **claim)
    desk.sent()

    answer = auditor.post("/audit/", {"references": "\n../order 7\n"})
    pack = zipfile.ZipFile(io.BytesIO(content(answer)))

    (record,) = json.loads(pack.read("001-order-7/records.json"))
    assert refund.key in record["attempts"][0]["body"]
    assert pack.read("001-order-7/1-letter.pdf") == b"%PDF"
    sums = dict(line.split("  ")[::-1] for line in pack.read("SHA256SUMS").decode().splitlines())
    assert sums == {n: hashlib.sha256(pack.read(n)).hexdigest() for n in pack.namelist()[:-1]}


def test_a_pack_holds_its_seed_and_each_files_rows(desk, auditor, tmp_path):
    refund = desk.sent(fault="lost_reply")
    (path := tmp_path / "march.csv").write_text(
        desk.provider.settlement_report(desk.clock.now().date(), desk.clock.advance(hours=1))
    )
    report = import_report(account=desk.account, path=path, actor=None)
    withdraw_report(report_id=report.pk, actor=None, reason="A draft")
    import_waiting()

    answer = auditor.post("/audit/", {"size": 1, "seed": "Q1"})
    pack = zipfile.ZipFile(io.BytesIO(content(answer)))

    choice = json.loads(pack.read("sample.json"))
    assert (choice["seed"], choice["drawn"]) == ("Q1", [refund.reference])
    [record] = json.loads(pack.read(f"001-{refund.reference}/records.json"))
    [row] = record["report_rows"]
    assert (row["file_sha256"], row["amount_minor"]) == (report.sha256, 100_00)
    assert row["withdrawn_at"]


def test_a_drawn_sample_depends_on_its_seed_alone(desk, auditor):
    for _ in range(12):
        desk.request()

    def draw(seed):
        answer = auditor.post("/audit/", {"size": 3, "seed": seed})
        return zipfile.ZipFile(io.BytesIO(content(answer))).namelist()

    assert draw("a") == draw("a") != draw("b")
    assert sum(name.endswith("records.json") for name in draw("a")) == 3


@pytest.mark.parametrize(
    ("query", "cause"),
    [("first_day=soon", "From: Enter a valid date"), ("last_day=2001-01-01", "before the first")],
)
def test_bad_days_are_named(auditor, query, cause):
    answer = auditor.get(f"/audit/refunds/?{query}")
    assert (answer.status_code, cause in answer.text) == (400, True)


def test_an_unknown_reference_is_named(auditor):
    assert "There is no refund order-9" in auditor.post("/audit/", {"references": "order-9"}).text


@pytest.mark.parametrize("url", ["/audit/refunds/", "/journal/entries.csv"])
def test_a_file_that_fails_midway_says_so_in_its_last_line(desk, auditor, monkeypatch, url):
    desk.sent("10.00"), desk.sent("13.00")
    spell = writing.csv_cell

    def fail_at_the_second(value):
        if str(value) == "13.00":
            raise OSError
        return spell(value)

    monkeypatch.setattr(writing, "CHUNK_BYTES", 1)
    monkeypatch.setattr(writing, "csv_cell", fail_at_the_second)
    received = []
    with pytest.raises(OSError):
        received.extend(auditor.get(url).streaming_content)
    assert b"10.00" in b"".join(received)
    assert b"".join(received).splitlines()[-1].startswith(b"THIS FILE IS INCOMPLETE")


@pytest.mark.django_db(transaction=True)
def test_a_refund_that_is_paid_during_an_export_has_a_row_of_one_moment(desk, auditor, monkeypatch):
    desk.approved()
    findings = refunds.findings_with_people

    def pay_meanwhile():
        (thread := threading.Thread(target=lambda: (desk.work(), connection.close()))).start()
        thread.join()
        return findings()

    monkeypatch.setattr(refunds, "findings_with_people", pay_meanwhile)
    rows = [table(auditor.get("/audit/refunds/"))[0] for _ in range(2)]
    shown = [(row["state"], "refund 100.00" in row["journal_entries"]) for row in rows]
    assert shown == [("approved", False), ("succeeded", True)]
