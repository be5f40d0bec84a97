import io
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from django.core.management import CommandError, call_command
from django.db import connection

from reconciliation.verify.invariants import find_breaches
from refunds.domain.errors import NotAllowed
from refunds.models import AuditEntry, Batch, Event, Payment, Refund
from refunds.services.batches import importing, previewing
from refunds.services.batches import rows as reading
from refunds.spreadsheets.reading import Limits
from tests.batches.files import as_csv, as_xlsx, imported, rows_for


def test_every_column_reaches_the_refund(desk):
    extra = {"customer": "Zoë", "order": "1042", "on_behalf_of": "Operator"}
    rows = rows_for(desk, 1, amount="$1,250.50", metadata='{"seat": "14C"}', **extra)
    refund = imported(desk, rows).batch.refunds.get()
    assert (refund.amount_minor, refund.customer, refund.order) == (125050, "Zoë", "1042")
    assert (refund.metadata, refund.on_behalf_of) == ({"seat": "14C"}, desk.cast.operator)
    assert not list(find_breaches())


def test_every_bad_row_is_named_and_nothing_is_stored(desk):
    desk.request(reference="taken")
    faults = [
        ({"amount": "1,250"}, "ambiguous"),
        ({"amount": "12.345678"}, "more decimals"),
        ({"currency": "dollars"}, "ISO 4217"),
        ({"account": "nowhere"}, "not in the config"),
        ({"reference": " TICKET-1"}, "also on line 2"),
        ({"reference": "Taken"}, "is taken by a refund"),
        ({"reference": "1.23E+15"}, "dropped digits"),
        ({"on_behalf_of": "nobody"}, "no user"),
        ({"metadata": "[1]"}, "not a JSON object"),
        ({"reason": ""}, "reason is required"),
    ]
    rows = rows_for(desk, len(faults) + 2)
    for row, (change, _) in zip(rows[1:], faults, strict=False):
        row.update(change)

    result = imported(desk, rows)

    assert [line for line, _ in result.preview.problems] == list(range(3, 13))
    for (_, problem), (_, cause) in zip(result.preview.problems, faults, strict=True):
        assert cause in problem
    assert (result.batch, Refund.objects.count(), Batch.objects.count()) == (None, 1, 0)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no header"),
        (b"reference,account,payment,amount,currency,reason\n", "no rows"),
        (b"reference,account,payment,currency,reason\n", "lacks these columns: amount"),
    ],
)
def test_a_fault_of_the_whole_file_is_named(desk, content, cause):
    [(_, problem)] = imported(desk, io.BytesIO(content)).preview.problems
    assert cause in problem


def test_a_file_past_a_limit_stores_nothing(desk, monkeypatch):
    monkeypatch.setattr(previewing, "MAX_ROWS_PER_PAYMENT", 2)
    crowded = imported(desk, rows_for(desk, 3, payment=desk.payment()))
    monkeypatch.setattr(previewing, "LIMITS", Limits(rows=4))
    long = imported(desk, rows_for(desk, 5))
    assert crowded.preview.problems == [(4, "The payment is on more than 2 rows.")]
    assert long.preview.problems == [(None, "The file has more than 4 rows. Split it.")]
    assert not Refund.objects.exists()
    assert reading.LIMITS.rows >= 100_000


def test_the_same_file_again_or_resaved_creates_nothing(desk):
    rows = rows_for(desk, 5, amount="12.50")
    imported(desk, rows)
    resaved = [
        as_csv(rows),
        as_csv([row | {"amount": "12,5"} for row in reversed(rows)], delimiter=";"),
        as_xlsx([row | {"amount": 12.5, "reference": row["reference"].upper()} for row in rows]),
    ]
    for file in resaved:
        again = imported(desk, file)
        assert (again.batch, again.preview.new, again.preview.stored_before) == (None, 0, 5)
    assert (Refund.objects.count(), Batch.objects.count()) == (5, 1)


def test_a_resave_that_dropped_leading_zeros_is_refused(desk):
    rows = rows_for(desk, 1, reference="00123")
    imported(desk, rows)
    [(_, problem)] = imported(desk, as_xlsx([rows[0] | {"reference": 123}])).preview.problems
    assert "stored as '00123'" in problem


def test_the_same_refunds_under_new_references_are_warned_of(desk):
    rows = rows_for(desk, 3)
    imported(desk, rows)
    renamed = as_csv([row | {"reference": f"new-{row['reference']}", "seat": 1} for row in rows])
    unused, alike = previewing.preview_file(file=renamed, actor=desk.cast.requester).warnings
    assert unused == "These columns are not used: seat."
    assert alike.startswith("3 of the new rows, the first on line 2, have the payment and amount")


def test_a_longer_file_makes_a_batch_of_the_new_rows_alone(desk):
    rows = rows_for(desk, 5)
    imported(desk, rows[:3])
    batch = imported(desk, rows).batch
    assert sorted(batch.refunds.values_list("reference", flat=True)) == ["ticket-4", "ticket-5"]
    assert (batch.size, batch.totals_minor) == (2, {"USD": 80_00})


def test_a_reference_taken_after_the_check_leaves_nothing_stored(desk, monkeypatch):
    store = importing._store

    def store_after_a_rival(*arguments, **options):
        desk.request(reference="ticket-5")
        store(*arguments, **options)

    monkeypatch.setattr(importing, "_store", store_after_a_rival)
    result = imported(desk, rows_for(desk, 5))
    assert [line for line, _ in result.preview.problems] == [6]
    counts = [model.objects.count() for model in (Refund, Payment, Event, Batch)]
    assert counts == [1, 1, 1, 0]
    assert not AuditEntry.objects.filter(action="imported").exists()


def test_two_imports_at_once_store_each_refund_once(desk, transactional_db, monkeypatch):
    rows, both_checked, store = rows_for(desk, 6), Barrier(2), importing._store

    def store_together(*arguments, **options):
        both_checked.wait(20)
        store(*arguments, **options)

    def run(rows):
        try:
            return imported(desk, rows).preview.new
        finally:
            connection.close()

    monkeypatch.setattr(importing, "_store", store_together)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(run, [rows, rows[::-1]])) == [0, 6]
    assert (Refund.objects.count(), Batch.objects.get().size) == (6, 6)


def test_only_a_requester_imports(desk):
    with pytest.raises(NotAllowed):
        imported(desk, rows_for(desk, 1), actor=desk.cast.approver)


def test_the_command_previews_unless_told_to_commit(desk, tmp_path, capsys):
    path = tmp_path / "concert.xlsx"
    path.write_bytes(as_xlsx(rows_for(desk, 3)).getvalue())
    call_command("import_refunds", path, "--as", "requester")
    assert "Total: 120.00 USD" in capsys.readouterr().out
    assert not Refund.objects.exists()
    call_command("import_refunds", path, "--as", "requester", "--commit")
    assert capsys.readouterr().out.split()[-1] == str(Batch.objects.get(name=path.name).pk)


def test_the_command_fails_and_lists_the_bad_rows(desk, tmp_path, capsys):
    path = tmp_path / "concert.csv"
    path.write_bytes(as_csv(rows_for(desk, 2, amount="-4")).getvalue())
    with pytest.raises(CommandError, match="Nothing was stored"):
        call_command("import_refunds", path, "--as", "requester", "--commit")
    assert capsys.readouterr().err.splitlines() == [
        f"Line {line}: The amount '-4' is negative." for line in (2, 3)
    ]


def test_a_total_below_the_rows_is_named_as_one(desk):
    outcome = imported(desk, [*rows_for(desk, 1), {"reference": "Total", "amount": "40.00"}])
    ((line, problem),) = outcome.preview.problems
    assert line == 3
    assert "It looks like a total" in problem


def test_the_command_prints_its_progress(desk, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("refunds.services.batches.progress.EVERY_SECONDS", 0)
    (path := tmp_path / "concert.csv").write_bytes(as_csv(rows_for(desk, 4)).getvalue())
    call_command("import_refunds", path, "--as", "requester")
    assert "Checking: 100%, 4 rows" in capsys.readouterr().out
    call_command("import_refunds", path, "--as", "requester", "--commit")
    assert "Storing: 50%, 2 rows\nStoring: 100%, 4 rows" in capsys.readouterr().out
