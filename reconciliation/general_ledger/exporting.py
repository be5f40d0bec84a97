"""Writes an export's files, says what to know first, and remembers what was exported."""

import codecs
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from django.db.models import F, Q, QuerySet
from more_itertools import chunked

from reconciliation.close.period import Period
from reconciliation.general_ledger import beancount, conversions, journals, layouts
from reconciliation.general_ledger.journals import Journal
from reconciliation.models import JournalExport
from refunds import clock
from refunds.models import JournalEntry, User
from refunds.queries.snapshot import one_snapshot
from refunds.spreadsheets.writing import Cell, csv_chunks

FORMATS = {
    "csv": "CSV",
    "xero": "Xero",
    "quickbooks": "QuickBooks Online",
    "netsuite": "NetSuite",
    "beancount": "Beancount",
}
MOST_NAMED = 3  # Of earlier exports, in a warning.
Part = tuple[str, Iterator[bytes]]  # A file's `currency`, and its content.


@dataclass(frozen=True, slots=True)
class Export:
    period: Period
    format: str
    is_summary: bool = False
    account: str = ""  # Empty: all of them.

    @property
    def entries(self) -> QuerySet[JournalEntry]:
        entries = journals.posted(self.period, self.account)
        return entries if self.has_currency else conversions.valued(entries)

    @property
    def has_currency(self) -> bool:
        return self.format not in layouts.LAYOUTS or layouts.LAYOUTS[self.format].has_currency

    def currencies(self) -> list[str]:
        """Those that need files. One whose refunds were all converted and cancel out needs none."""
        held = journals.balances(self.entries).items()
        converted = conversions.of_conversions(self.entries)
        foreign = converted.filter(currency=F("provider_refund__currency"))
        cancelled = set(foreign.values_list("currency", flat=True).distinct())
        # A currency that the provider settled in may hold a loss or gain.
        settled = converted.exclude(currency=F("provider_refund__currency"))
        cancelled -= set(settled.values_list("currency", flat=True).distinct())
        return sorted({code for (_, code), minor in held if minor or code not in cancelled})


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
    if export.has_currency:
        return
    currencies = export.currencies()
    used = {each for each, code in journals.balances(export.entries) if code in currencies}
    with closing(conversions.losses(export.entries)) as losses:
        used |= {each for journal in losses for each, _ in journal.lines}
    if len(currencies) > 1:
        yield (
            f"These days have entries in {', '.join(currencies)}, and this format has no currency "
            "column. Each currency has its own files. Import those in your books' currency, and "
            "post the others at your own rate."
        )
    uncoded = sorted({account.name for account in used if not layouts.code_of(account.name)})
    if uncoded and export.format == "xero":
        yield (
            f"Xero needs account codes, and the file has names for: {', '.join(uncoded)}. "
            "Add them to account_codes under [journal_export] in config.toml."
        )


@contextmanager
def exported(export: Export, *, actor: User | None) -> Iterator[list[File]]:
    """The files, in a temporary folder. The export is remembered if the block ends well."""
    with TemporaryDirectory(prefix="refund-desk-") as folder:
        files = []
        with one_snapshot(), closing(_parts(export)) as parts:
            count = export.entries.count()
            for number, (currency, chunks) in enumerate(parts):
                with (path := Path(folder, str(number))).open("wb") as file:
                    file.writelines(chunks)
                files.append(File(path, currency))
        yield files
    _remember(export, count, actor)


def streamed(export: Export, *, actor: User) -> Generator[Part, None, None]:
    """Each file as it is written. The export is remembered once the last has been read.

    A download that has begun can show no refusal, so call `require_fit` first.
    """
    with one_snapshot(), closing(_parts(export)) as parts:
        yield from parts
        count = export.entries.count()
    _remember(export, count, actor)


def require_fit(export: Export) -> None:
    """Writes the rows that a format could refuse, and throws them away."""
    if layout := layouts.LAYOUTS.get(export.format):
        doubtful = journals.in_detail(export.entries.filter(layouts.MAY_NOT_FIT))
        with closing(doubtful), closing(conversions.losses(export.entries)) as losses:
            for journal in chain(doubtful, () if export.has_currency else losses):
                layouts.rows(layout, journal)


def _remember(export: Export, count: int, actor: User | None) -> None:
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


def _parts(export: Export) -> Generator[Part, None, None]:
    layout, entries = layouts.LAYOUTS.get(export.format), export.entries

    def read(chosen: QuerySet[JournalEntry]) -> Generator[Journal, None, None]:
        yield from (journals.by_day if export.is_summary else journals.in_detail)(chosen)
        if not export.has_currency:
            yield from conversions.losses(chosen)

    for currency in ([] if export.has_currency else export.currencies()) or [""]:
        chosen = entries if export.has_currency else entries.filter(currency=currency)
        # After a refusal, its cursor must close before the transaction ends.
        with closing(read(chosen)) as found:
            parts = _tables(layout, found) if layout else _beancount(export, found)
            yield from ((currency, chunks) for chunks in parts)


def _beancount(export: Export, found: Iterator[Journal]) -> Iterator[Iterator[bytes]]:
    lines = beancount.lines(export.period, export.account, found)
    yield ("".join(f"{line}\n" for line in some).encode() for some in chunked(lines, 1000))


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
