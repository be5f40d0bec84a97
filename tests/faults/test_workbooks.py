"""Workbooks that would cost too much, or pay other rows than a person saw."""

import tracemalloc

import pytest

from refunds.services.batches.deciding import approve_batch
from refunds.services.batches.importing import import_file
from refunds.spreadsheets.reading import Layout, TableError, open_table
from refunds.spreadsheets.records import Limits
from refunds.spreadsheets.sources import sources_of
from tests.batches.files import filtered, imported, rows_for
from tests.spreadsheets.workbooks import row, with_rows


def test_f51_the_gap_before_a_sheets_last_row_is_never_filled_in():
    file = with_rows(row(1, *range(500)), row(1_048_575, "a"), '<row r="1048576"/>')
    (sheet,) = sources_of(file, Limits())
    assert [record.line for record in sheet.records(columns=500, header_line=1)] == [1, 1_048_575]


def test_f51_a_row_of_six_million_cells_is_refused_in_little_memory():
    file = with_rows(row(1, "reference"), f"<row>{'<c/>' * 6_000_000}</row>")
    tracemalloc.start()
    try:
        with (
            pytest.raises(TableError, match="more than 16,384 cells"),
            open_table(file, Layout(["reference"])) as table,
        ):
            list(table)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


def paid_after_approval(desk, outcome):
    if outcome.batch:
        approve_batch(batch_id=outcome.batch.pk, actor=desk.cast.approver)
    desk.work()
    return len(desk.provider.all_refunds())


@pytest.mark.parametrize(("numbers", "paid"), [((2, 9, 9), 0), ((2, 9, 4), 0), ((2, 4, 9), 3)])
def test_f52_no_row_vanishes_for_its_number(desk, numbers, paid):
    rows = rows_for(desk, 3)
    below = (row(number, *cells.values()) for number, cells in zip(numbers, rows, strict=True))
    outcome = imported(desk, with_rows(row(1, *rows[0]), *below))
    assert ("is stored after row 9" in str(outcome.preview.problems)) == (not paid)
    assert paid_after_approval(desk, outcome) == paid


@pytest.mark.parametrize(("choice", "paid"), [(None, 0), ("skip", 2), ("include", 3)])
def test_f52_a_filtered_workbook_pays_the_rows_that_its_requester_chose(desk, choice, paid):
    file = filtered(rows_for(desk, 3, amount=16.1 * 3), shown=2)
    outcome = import_file(file=file, name="a", actor=desk.cast.requester, hidden_rows=choice)
    assert paid_after_approval(desk, outcome) == paid
    assert sum(outcome.preview.totals_minor.values()) == paid * 48_30
