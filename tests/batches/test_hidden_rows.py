import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from openpyxl import load_workbook

from refunds.models import BatchUpload, Refund
from refunds.services.batches import uploads
from refunds.services.batches.importing import import_file
from refunds.tasks import work_on_uploads
from tests.batches.files import as_xlsx, filtered, imported, rows_for
from tests.spreadsheets.workbooks import saved


def references():
    return sorted(Refund.objects.values_list("reference", flat=True))


@pytest.mark.parametrize(("choice", "count"), [("skip", 2), ("include", 3)])
@pytest.mark.parametrize("small_bytes", [10, 100_000], ids=["by the worker", "at once"])
def test_the_page_asks_and_keeps_the_first_answer(
    client, desk, monkeypatch, choice, count, small_bytes
):
    monkeypatch.setattr(uploads, "SMALL_BYTES", small_bytes)
    client.force_login(desk.cast.requester)
    preview = client.post("/batches/new/", {"file": filtered(rows_for(desk, 3), shown=2)}).url

    def post(action, **data):
        client.post(f"{preview}{action}/", data)
        work_on_uploads()

    work_on_uploads()
    post("confirm")
    post("rows", hidden_rows="neither")
    assert "shows 2 of its 3 rows" in client.get(preview).text
    assert not references()

    post("rows", hidden_rows=choice)
    post("rows", hidden_rows="include" if choice == "skip" else "skip")  # From another tab.
    assert f"Request {count} refunds" in client.get(preview).text
    post("confirm")
    assert references() == ["ticket-1", "ticket-2", "ticket-3"][:count]
    assert not BatchUpload.objects.get().content


def test_the_command_asks_and_a_skipped_row_is_not_checked(desk, tmp_path):
    first, second = rows_for(desk, 2)
    file = tmp_path / "concert.xlsx"
    file.write_bytes(filtered([first, second | {"amount": "ask Jon"}], shown=1).getvalue())
    command = ["import_refunds", file, "--as", desk.cast.requester.username, "--commit"]
    with pytest.raises(CommandError, match="Add --hidden-rows skip or --hidden-rows include"):
        call_command(*command)
    with pytest.raises(CommandError, match="Problems: 1"):
        call_command(*command, "--hidden-rows", "include")
    assert not references()
    call_command(*command, "--hidden-rows", "skip")
    assert references() == ["ticket-1"]


def test_a_hidden_amount_is_refused_and_other_hidden_things_are_named(desk):
    book = load_workbook(as_xlsx(rows_for(desk, 1)))
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.active.column_dimensions["C"].hidden = True
    book.active.column_dimensions["D"].hidden = True
    assert "amount column is hidden" in imported(desk, saved(book)).preview.problems[0][1]
    assert not references()

    book.active.column_dimensions["D"].hidden = False
    assert imported(desk, saved(book)).preview.warnings == [
        "These hidden columns are used too: payment.",
        "The hidden sheet 'Sheet Copy' holds refunds too. They are not requested.",
    ]


def test_an_import_that_skips_many_rows_is_not_taken_for_frozen(desk):
    """The server's processes lose a transaction that is silent for 30 seconds."""
    file = filtered(rows_for(desk, 6), shown=1)
    with CaptureQueriesContext(connection) as queries:
        import_file(file=file, name=file.name, actor=desk.cast.requester, hidden_rows="skip")
    # In the check and again in storing, for every chunk of two rows.
    assert [query["sql"] for query in queries].count("SELECT 1") == 2 * 3
    assert references() == ["ticket-1"]
