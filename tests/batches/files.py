"""Spreadsheets of refunds, as tests hand them in."""

import csv
import io

from openpyxl import Workbook, load_workbook

from refunds.services.batches.importing import import_file


def rows_for(desk, count, *, prefix="ticket", amount="40.00", currency="USD", **columns):
    return [
        {
            "reference": f"{prefix}-{number}",
            "account": desk.account,
            "payment": desk.payment(currency=currency),
            "amount": amount,
            "currency": currency,
            "reason": "Concert cancelled",
            **columns,
        }
        for number in range(1, count + 1)
    ]


def as_csv(rows, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({name: 0 for row in rows for name in row}), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return io.BytesIO(text.getvalue().encode())


def as_xlsx(rows):
    book, file = Workbook(), io.BytesIO()
    for cells in [["Refunds for the concert"], [], rows[0], *(row.values() for row in rows)]:
        book.active.append(list(cells))
    book.save(file)
    file.seek(0)
    return file


def filtered(rows, *, shown):
    """A workbook that hides all but its first rows."""
    book, file = load_workbook(as_xlsx(rows)), io.BytesIO()
    for line in range(4 + shown, 4 + len(rows)):
        book.active.row_dimensions[line].hidden = True
    book.save(file)
    file.seek(0)
    file.name = "concert.xlsx"
    return file


def imported(desk, rows, actor=None):
    file = rows if isinstance(rows, io.BytesIO) else as_csv(rows)
    return import_file(file=file, name="concert.csv", actor=actor or desk.cast.requester)
