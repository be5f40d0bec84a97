"""What a workbook hides. A filter may pick the rows to pay or be left on by chance, so we ask."""

from collections import Counter
from collections.abc import Iterator
from enum import StrEnum

from refunds.spreadsheets.reading import Row, Table, TableError


class HiddenRows(StrEnum):
    SKIP = "skip"
    INCLUDE = "include"


class HiddenRowsUndecided(TableError):
    def __init__(self, *, shown: int, hidden: int) -> None:
        super().__init__(
            f"The workbook shows {shown:,} of its {shown + hidden:,} rows. "
            "Say whether to skip or include the hidden ones."
        )
        self.shown, self.hidden = shown, hidden


def rows_meant(table: Table, choice: HiddenRows | None) -> Iterator[Row]:
    if "amount" in table.hidden_columns:  # Whatever figure people looked at, it is not this one.
        raise TableError("The amount column is hidden. Unhide it, and check its amounts.")
    for row in table:
        if not row.is_hidden or choice == HiddenRows.INCLUDE:
            yield row
        elif choice is None:
            count = Counter(other.is_hidden for other in table)
            raise HiddenRowsUndecided(shown=count[False], hidden=count[True])


def warnings_about(table: Table, choice: HiddenRows | None) -> Iterator[str]:
    if choice:
        yield f"Hidden rows are {'skipped' if choice == HiddenRows.SKIP else 'included'}."
    if table.hidden_columns:
        yield f"These hidden columns are used too: {', '.join(table.hidden_columns)}."
    for sheet in table.hidden_sheets:
        yield f"The hidden sheet {sheet!r} holds refunds too. They are not requested."
