"""Writes an export's files, says what to know first, and remembers what was exported."""

import codecs
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from django.db import connection, transaction
from django.db.models import Q, QuerySet

from reconciliation.close.period import Period
from reconciliation.general_ledger import beancount, journals, layouts
from reconciliation.general_ledger.journals import Journal
from reconciliation.models import JournalExport
from refunds import clock
from refunds.models import JournalEntry, User
from refunds.spreadsheets.writing import Cell, csv_chunks

FORMATS = {
    "csv": "CSV",
    "xero": "Xero",
    "quickbooks": "QuickBooks Online",
    "netsuite": "NetSuite",
    "beancount": "Beancount",
}
MOST_NAMED = 3  # Of earlier exports, in a warning.


@dataclass(frozen=True, slots=True)
class Export:
    period: Period
    format: str
    is_summary: bool = False
    account: str = ""  # Empty: all of them.

    @property
    def entries(self) -> QuerySet[JournalEntry]:
        return journals.posted(self.period, self.account)


@dataclass(frozen=True, slots=True)
class File:
    path: Path
    currency: str = ""  # Set where the format has no column for it.


def earlier_exports(export: Export) -> QuerySet[JournalExport]:
    """Those that may share an entry with it, in any format. Newest first."""
    return (
        JournalExport.objects.filter(
            Q(account=None) | Q(account=export.account) if export.account else Q(),
            first_day__lte=export.period.last_day,
            last_day__gte=export.period.first_day,
            entries__gt=0,
        )
        .select_related("exported_by")
        .order_by("-pk")
    )


def warnings(export: Export) -> Iterator[str]:
    for each in earlier_exports(export)[:MOST_NAMED]:
        yield (
            f"Already exported: {each.first_day} to {each.last_day} of "
            f"{each.account_id or 'all accounts'} ({each.entries:,} entries), as "
            f"{FORMATS[each.format]}, on {clock.local_date(each.created_at)} by "
            f"{each.exported_by or 'a command'}. Importing both books the same entries twice."
        )
    layout = layouts.LAYOUTS.get(export.format)
    if layout is None or layout.has_currency:
        return
    used = journals.balances(export.entries)
    if len(currencies := sorted({currency for _, currency in used})) > 1:
        yield (
            f"These days have entries in {', '.join(currencies)}, and this format has no currency "
            "column. Each currency has its own files. Import those in your books' currency, and "
            "post the others at your own rate."
        )
    uncoded = sorted({account.name for account, _ in used if not layouts.code_of(account.name)})
    if uncoded and export.format == "xero":
        yield (
            f"Xero needs account codes, and the file has names for: {', '.join(uncoded)}. "
            "Add them to account_codes under [journal_export] in config.toml."
        )


@contextmanager
def exported(export: Export, *, actor: User | None) -> Iterator[list[File]]:
    """The files, in a temporary folder. The export is remembered if the block ends well."""
    with TemporaryDirectory(prefix="refund-desk-") as folder:
        is_outermost = not connection.in_atomic_block
        with transaction.atomic():
            if is_outermost:  # The count, the journals and the balances must be of one moment.
                with connection.cursor() as cursor:
                    cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            count, files = export.entries.count(), list(_write(export, Path(folder)))
        yield files
    JournalExport.objects.create(
        account_id=export.account or None,
        first_day=export.period.first_day,
        last_day=export.period.last_day,
        format=export.format,
        is_summary=export.is_summary,
        entries=count,
        exported_by=actor,
        created_at=clock.now(),
    )


def _write(export: Export, folder: Path) -> Iterator[File]:
    layout, entries = layouts.LAYOUTS.get(export.format), export.entries
    used = entries.order_by("currency").values_list("currency", flat=True).distinct()
    read = journals.by_day if export.is_summary else journals.in_detail
    for currency in (list(used) if layout and not layout.has_currency else []) or [""]:
        # After a refusal, its cursor must close before the transaction ends.
        with closing(read(entries.filter(currency=currency) if currency else entries)) as found:
            parts = _tables(layout, found) if layout else _beancount(export, found)
            for number, chunks in enumerate(parts):
                with (path := folder / f"{currency}{number}").open("wb") as file:
                    file.writelines(chunks)
                yield File(path, currency)


def _beancount(export: Export, found: Iterator[Journal]) -> Iterator[Iterator[bytes]]:
    yield (f"{line}\n".encode() for line in beancount.lines(export.period, export.account, found))


def _tables(layout: layouts.Layout, found: Iterator[Journal]) -> Iterator[Iterator[bytes]]:
    # The mark is for Excel. An importer may take it for part of the first heading.
    mark = b"" if layout is layouts.CSV else codecs.BOM_UTF8
    for _, part in groupby(_numbered(layout, found), lambda each: each[0]):
        chunks = csv_chunks(layout.header, chain.from_iterable(rows for _, rows in part))
        yield chain([next(chunks).removeprefix(mark)], chunks)


def _numbered(
    layout: layouts.Layout, found: Iterator[Journal]
) -> Iterator[tuple[int, list[list[Cell]]]]:
    """Each journal's rows, with the number of the file that has room for all of them."""
    number, lines = 1, 1
    yield number, []  # With no journals there is still a file.
    for journal in found:
        rows = layouts.rows(layout, journal)
        if layout.most_lines and lines + len(rows) > layout.most_lines:
            number, lines = number + 1, 1
        lines += len(rows)
        yield number, rows
