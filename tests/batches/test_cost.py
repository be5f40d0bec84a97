"""A chunk of a batch costs the same however many came before it."""

import pytest
from django.db import connection, transaction

from refunds.services.batches import deciding, importing, rows
from refunds.services.batches.importing import import_file
from tests.batches.files import as_csv, imported, rows_for


def fetch(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def test_a_long_import_raises_no_error_in_each_rows_trigger(desk):
    seen = []

    def note(progress):
        if progress.stage == "Storing":
            seen.append(fetch("SELECT current_setting('pgtrigger.ignore')::text[]"))

    file = as_csv(rows_for(desk, 3))
    import_file(file=file, name="concert.csv", actor=desk.cast.requester, on_progress=note)
    assert seen == [[], []]


@pytest.mark.usefixtures("new_tables")
def test_a_long_import_never_reads_through_its_own_rows(desk, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 100)
    read = "SELECT pg_stat_get_xact_tuples_returned('refunds_refund'::regclass)"
    with transaction.atomic():
        before = fetch(read)
        assert imported(desk, rows_for(desk, 300)).batch.size == 300
        assert fetch(read) == before


@pytest.mark.usefixtures("new_tables")
def test_an_approval_reads_each_row_a_few_times_with_no_statistics(desk, monkeypatch):
    monkeypatch.setattr(rows, "ROWS_AT_ONCE", 10)
    batch = imported(desk, rows_for(desk, 400)).batch
    read = (
        "SELECT sum(pg_stat_get_xact_tuples_returned(indexrelid)) FROM pg_index "
        "WHERE indrelid IN ('refunds_refund'::regclass, 'refunds_approval'::regclass)"
    )
    deciding.approve_batch(batch_id=batch.pk, actor=desk.cast.approver)
    with transaction.atomic():
        before = fetch(read)
        deciding.carry_out(batch.decisions.get(), may_go_on=lambda: True)
        per_row = (fetch(read) - before) / batch.size
    assert batch.refunds.filter(state="approved").count() == batch.size
    assert per_row < 10


def test_only_a_large_import_asks_for_new_statistics(desk, monkeypatch):
    monkeypatch.setattr(importing, "ANALYZE_FROM_ROWS", 3)
    asked = []

    def note(execute, sql, *rest):
        """Not run: the table's size in the statistics would outlast this test."""
        return asked.append(sql) if sql.startswith("ANALYZE") else execute(sql, *rest)

    with connection.execute_wrapper(note):
        imported(desk, rows_for(desk, 2))
        assert not asked
        imported(desk, rows_for(desk, 3, prefix="large"))
    assert len(asked) == 1
